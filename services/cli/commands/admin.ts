import { parseOrigin } from '../../../packages/model/traffic/origin.js'
import { relaySettings } from '../../../packages/store/settings/relay.js'
import { redisFlags, storeFlags } from '../flags/cluster.js'
import { commonFlags, defineCommand, optional } from '../flags/flags.js'
import { adminToken, keysFromEnvironment } from '../flags/secrets.js'
import { adminFlags, prepareAdmin } from '../roles/admin.js'
import { runUntilStopped } from '../roles/lifecycle.js'
import { openRedis, reachStore } from '../roles/wiring.js'

const SUMMARY = 'serve the console and the admin API, and make reports'
const FLAGS = {
  ...adminFlags,
  candidate: optional('URL', 'where the console sends a read to run it again', parseOrigin),
  ...storeFlags,
  ...redisFlags,
  ...commonFlags,
}

export default defineCommand('admin', SUMMARY, FLAGS, async (flags) => {
  const startAdmin = prepareAdmin(flags)
  const keys = keysFromEnvironment()
  const token = adminToken()
  await runUntilStopped(flags.logLevel, async (lifecycle) => {
    const { log, manage } = lifecycle
    const store = await reachStore(lifecycle, flags.store)
    const coordination = openRedis(lifecycle, flags, keys)
    const relay = manage(relaySettings({ store, coordination, log, verifyDiscovered: false }))
    const checks = (): Record<string, boolean> => ({ store: relay.storeReady(), redis: coordination.ready() })
    const admin = await startAdmin(lifecycle, { store, relay, coordination, keys, token, checks })
    log.info({ admin }, 'The admin API is up')
  })
})
