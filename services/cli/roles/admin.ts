import type { Coordination } from '../../../packages/coordination/coordination.js'
import type { Config } from '../../../packages/model/settings/settings.js'
import type { Origin } from '../../../packages/model/traffic/origin.js'
import { changeSettings } from '../../../packages/store/settings/change.js'
import { applyConfig } from '../../../packages/store/settings/settings.js'
import { foldDiscovered } from '../../../packages/store/settings/template.js'
import { CONFIG_FILE } from '../../admin/access/routes.js'
import { type AdminOptions, adminServer } from '../../admin/admin.js'
import { startBackgroundJobs } from '../../admin/background.js'
import { webhookAt } from '../../admin/reports/webhook.js'
import { followConfig, readConfig } from '../files/config.js'
import { type commonFlags, count, optional, port, required, text, url, type Values } from '../flags/flags.js'
import type { Lifecycle } from './lifecycle.js'
import { serveHttp } from './wiring.js'

export const adminFlags = {
  adminPort: required('PORT', 'the console, the admin API, health and metrics', port, '8081'),
  config: optional('FILE', 'settings in YAML or JSON, followed while running', text),
  consoleUrl: optional(
    'URL',
    'where people reach the console, for links in webhook messages',
    url(/^https?:\/\//, 'https://understudy.example.com'),
  ),
  keepExamples: required('DAYS', 'how long a masked example is kept', count(1, 3650), '14'),
}

export type AdminParts = Pick<AdminOptions, 'store' | 'relay' | 'keys' | 'token' | 'checks' | 'gateway'> & {
  coordination: Coordination
}

/** Validates the config file and the webhook. Gives a function that starts the admin role and resolves to its URL. */
export function prepareAdmin(
  flags: Values<typeof adminFlags & typeof commonFlags> & { candidate?: Origin },
): (lifecycle: Lifecycle, parts: AdminParts) => Promise<string> {
  const config = flags.config && readConfig(flags.config)
  // The URL is a secret, so it has a variable and no flag.
  const webhookUrl = process.env.UNDERSTUDY_WEBHOOK_URL
  const webhook = webhookUrl ? webhookAt(webhookUrl, flags.consoleUrl) : undefined
  return async (lifecycle, parts) => {
    const { log, registry, manage } = lifecycle
    const { store, relay } = parts
    const { reschedule } = manage(startBackgroundJobs({ ...parts, log, webhook, exampleDays: flags.keepExamples }))
    const app = adminServer({ ...parts, log, registry, webhook, reschedule, candidate: flags.candidate })
    const address = await serveHttp(lifecycle, app, { host: flags.host, port: flags.adminPort }, '--admin-port')
    async function apply(next: Config): Promise<void> {
      await store.transaction((sql) =>
        changeSettings(sql, CONFIG_FILE, () => applyConfig(sql, next).then(() => foldDiscovered(sql))),
      )
      await relay.refresh()
    }
    if (flags.config && config) manage({ close: await followConfig(flags.config, config, apply, log) })
    else await relay.refresh()
    return address
  }
}
