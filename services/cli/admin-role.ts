import type { Coordination } from '../../packages/coordination/coordination.js'
import type { Origin } from '../../packages/model/origin.js'
import type { Config } from '../../packages/model/settings.js'
import type { Keys } from '../../packages/secret/keys.js'
import type { Relay } from '../../packages/store/relay.js'
import { applyConfig } from '../../packages/store/settings.js'
import type { Store } from '../../packages/store/store.js'
import { adminServer } from '../admin/admin.js'
import { followConfig, readConfig } from './config-file.js'
import { type commonFlags, optional, port, required, text, type Values } from './flags.js'
import type { Lifetime } from './lifetime.js'
import { serveHttp } from './wiring.js'

export const adminFlags = {
  adminPort: required('PORT', 'the console, the admin API, health and metrics', port, '8081'),
  config: optional('FILE', 'settings in YAML or JSON, followed while running', text),
}

export interface AdminParts {
  store: Store
  relay: Relay
  coordination: Coordination
  keys: Keys
  token: string
  checks(): Record<string, boolean>
  /** Where clients connect, if this process knows. */
  gateway?(): string | undefined
}

/** Checks what can be wrong, then gives the function that starts the admin role and gives its URL. */
export function prepareAdmin(
  flags: Values<typeof adminFlags & typeof commonFlags> & { candidate?: Origin },
): (life: Lifetime, parts: AdminParts) => Promise<string> {
  const config = flags.config && readConfig(flags.config)
  return async (life, parts) => {
    const { log, registry, keep } = life
    const { store, relay } = parts
    const app = adminServer({ ...parts, log, registry })
    const url = await serveHttp(life, app, { host: flags.host, port: flags.adminPort }, '--admin-port')
    async function apply(next: Config): Promise<void> {
      await store.transaction((sql) => applyConfig(sql, next))
      await relay.refresh()
    }
    if (flags.config && config) keep({ close: await followConfig(flags.config, config, apply, log) })
    else await relay.refresh()
    return url
  }
}
