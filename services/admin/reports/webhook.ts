import { UsageError } from '../../../packages/runtime/usage-error.js'

const TIMEOUT_MS = 10_000

export interface Webhook {
  /** All of the URL that is ever shown. The rest is a secret. */
  host: string
  /** The address of a view of the console, if that of the console is known. */
  linkTo(view: string): string | undefined
  /** Gives why it failed, if it did, in words that hold nothing of the URL or of the answer. */
  send(message: object, signal: AbortSignal): Promise<string | undefined>
}

/** Only whoever starts the process names the URL, so no token can make Understudy contact a host. */
export function webhookAt(text: string, consoleUrl: string | undefined): Webhook {
  const url = URL.canParse(text) ? new URL(text) : undefined
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new UsageError('UNDERSTUDY_WEBHOOK_URL must be an http:// or https:// URL with no user name or password')
  }
  return {
    host: url.host,
    linkTo: (view) => consoleUrl && new URL(`/${view}`, consoleUrl).href,
    async send(message, signal) {
      try {
        const response = await fetch(url, {
          method: 'POST',
          headers: { 'content-type': 'application/json' },
          body: JSON.stringify(message),
          redirect: 'manual',
          signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
        })
        await response.body?.cancel()
        return response.ok ? undefined : `HTTP ${response.status}`
      } catch (error) {
        return (error as Error).name === 'TimeoutError' ? 'timeout' : 'unreachable'
      }
    },
  }
}
