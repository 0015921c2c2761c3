import { constants } from 'node:os'
import { parseOrigin } from '../../../packages/model/traffic/origin.js'
import { DEFAULT_PROXY_PORT } from '../../../packages/rehearsal/protocol/proxy-command.js'
import { UsageError } from '../../../packages/runtime/usage-error.js'
import { loginOf, startDbProxy } from '../../db-proxy/db-proxy.js'
import { isolate } from '../../isolate/isolate.js'
import type { Exit } from '../../isolate/sandbox/messages.js'
import { dbProxyFlags, dbProxyOptions, NO_SECRET } from '../flags/db-proxy.js'
import { commonFlags, count, defineCommand, optional, port, required, type Values } from '../flags/flags.js'
import { createLog } from '../roles/lifecycle.js'

const PASSED_ON: NodeJS.Signals[] = ['SIGTERM', 'SIGINT', 'SIGHUP', 'SIGQUIT', 'SIGUSR1', 'SIGUSR2', 'SIGWINCH']
/** Signals that end this process as they ended the command. Others would dump core, or mean something to Node. */
const RAISED = /^SIG(TERM|INT|HUP|KILL)$/

const SUMMARY = 'run a rehearsal-only instance with no way out but the database proxy'
const FLAGS = {
  port: required('PORT', 'where the gateway finds the instance', port, '3002'),
  appPort: optional('PORT', 'where the command listens, if it ignores the variable PORT', count(1, 65_535)),
  dbProxy: optional('URL', 'a database proxy that runs already, instead of starting one', parseOrigin),
  proxyPort: required('PORT', 'where the gateway finds the proxy that is started', port, `${DEFAULT_PROXY_PORT}`),
  ...dbProxyFlags,
  ...commonFlags,
}

async function runIsolated(flags: Values<typeof FLAGS>, [program, ...args]: [string, ...string[]]): Promise<Exit> {
  const { dbProxy, host } = flags
  if (dbProxy && (flags.tlsCert || flags.outboundAllow || flags.outboundAnswers)) {
    throw new UsageError('With --db-proxy, give the --tls and --outbound flags to that proxy instead.')
  }
  const log = createLog(flags.logLevel)
  const options = dbProxyOptions(flags)
  const own = dbProxy
    ? undefined
    : await startDbProxy({ ...options, host, port: flags.proxyPort, portFlag: '--proxy-port', log })
  try {
    const origin = dbProxy ?? parseOrigin(own?.url as string, 'the proxy')
    const parameters = new URLSearchParams(/\?.*/.exec(flags.database)?.[0])
    const login = { ...loginOf(options), parameters, tls: own && options.tls !== undefined }
    const isolation = await isolate({ ...flags, proxy: { origin, isOwn: !dbProxy }, login, keys: options.keys, log })
    const running = isolation.run(program, args)
    for (const signal of PASSED_ON) process.on(signal, () => isolation.signal(signal))
    if (!options.keys) log.warn({}, NO_SECRET)
    log.info({ instance: isolation.url, proxy: origin.origin }, 'The sandbox is up')
    return await running.finally(isolation.close)
  } finally {
    await own?.close()
  }
}

export default defineCommand('isolate', SUMMARY, FLAGS, async (flags, command: [string, ...string[]]) => {
  const { code, signal } = await runIsolated(flags, command)
  process.exitCode = signal ? 128 + constants.signals[signal] : (code ?? 1)
  if (signal && RAISED.test(signal)) {
    process.removeAllListeners(signal)
    process.once('exit', () => process.kill(process.pid, signal))
  }
})
  .usage('[options] -- COMMAND...')
  .argument('<command...>', 'what starts the candidate')
