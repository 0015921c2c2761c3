// Loaded into an isolated Node.js process. Before NODE_USE_ENV_PROXY existed, `fetch` ignored HTTP_PROXY.
if (!process.allowedNodeEnvironmentFlags.has('--use-env-proxy')) {
  // On a Node.js too old for undici, the process starts all the same, and its calls fail.
  const undici = await import('undici').catch(() => undefined)
  undici?.setGlobalDispatcher(new undici.EnvHttpProxyAgent({ proxyTunnel: false }))
}
