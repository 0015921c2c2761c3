import { Command } from 'commander'
import { relaySettings } from '../../../packages/store/relay.js'
import { adminServer } from '../../admin/admin.js'
import { redisFlags, storeFlags } from '../cluster-flags.js'
import { readConfig } from '../config-file.js'
import { addFlags, adminFlags, commonFlags } from '../flags.js'
import { runUntilStopped } from '../lifetime.js'
import { adminToken, keysFromEnvironment } from '../secrets.js'
import { keepConfigInForce, openRedis, reachStore, serveHttp } from '../wiring.js'

export default function adminCommand(): Command {
  const command = new Command('admin').description('serve the admin API, and put settings in force')
  const parse = addFlags(command, { ...adminFlags, ...storeFlags, ...redisFlags, ...commonFlags })
  return command.action(async () => {
    const flags = parse()
    const config = flags.config && readConfig(flags.config)
    const keys = keysFromEnvironment()
    const token = adminToken()
    await runUntilStopped(flags.logLevel, async (life) => {
      const { log, registry, keep } = life
      const store = await reachStore(life, flags.store)
      const coordination = openRedis(life, flags, keys)
      const relay = keep(relaySettings({ store, coordination, log, verifyDiscovered: false }))
      const checks = (): Record<string, boolean> => ({ store: relay.storeReady(), redis: coordination.ready() })
      const app = adminServer({ store, relay, log, registry, token, checks })
      const admin = await serveHttp(life, app, { host: flags.host, port: flags.adminPort }, '--admin-port')
      if (flags.config && config) await keepConfigInForce(life, flags.config, config, store, relay)
      log.info({ admin }, 'The admin API is up')
    })
  })
}
