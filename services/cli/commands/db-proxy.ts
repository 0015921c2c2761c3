import { DEFAULT_PROXY_PORT } from '../../../packages/rehearsal/protocol/proxy-command.js'
import { startDbProxy } from '../../db-proxy/db-proxy.js'
import { dbProxyFlags, dbProxyOptions, NO_SECRET } from '../flags/db-proxy.js'
import { commonFlags, defineCommand, port, required } from '../flags/flags.js'
import { runUntilStopped } from '../roles/lifecycle.js'

const SUMMARY = 'a PostgreSQL proxy that rehearses a candidate in any language'
const FLAGS = {
  ...dbProxyFlags,
  port: required('PORT', 'for SQL, the gateway and outbound HTTP', port, `${DEFAULT_PROXY_PORT}`),
  ...commonFlags,
}

export default defineCommand('db-proxy', SUMMARY, FLAGS, async (flags) => {
  const options = { ...flags, ...dbProxyOptions(flags) }
  await runUntilStopped(flags.logLevel, async ({ log, manage }) => {
    const proxy = manage(await startDbProxy({ ...options, log }))
    if (!options.keys) {
      log.warn({}, NO_SECRET)
    } else if (!flags.loginUser) {
      log.warn({}, 'The instance has a login that can write past the proxy. Give it one of its own with --login-user')
    }
    log.info({ proxy: proxy.url }, 'The database proxy is up')
  })
})
