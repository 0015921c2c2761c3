import { z } from 'zod'
import { type GlobalSettings, globalSettingsSchema } from '../../packages/model/settings.js'
import { overrideGlobal, readGlobal } from '../../packages/store/settings.js'
import type { Sql } from '../../packages/store/store.js'
import { type Api, type Backing, inForceSchema } from './routes.js'

const viewSchema = globalSettingsSchema.extend({ overridden: z.array(z.string()) })
const changedSchema = viewSchema.extend(inForceSchema.shape)

export function settingsRoutes(app: Api, { store, relay }: Backing): void {
  async function read(sql: Sql): Promise<z.infer<typeof viewSchema>> {
    const { global, overridden } = await readGlobal(sql)
    return { ...global, overridden }
  }

  async function change(settings: Partial<GlobalSettings> | null): Promise<z.infer<typeof changedSchema>> {
    const view = await store.transaction(async (sql) => {
      await overrideGlobal(sql, settings)
      return read(sql)
    })
    return { ...view, broadcast: await relay.refresh() }
  }

  app.get(
    '/settings',
    { schema: { summary: 'The settings that hold for every API', response: { 200: viewSchema } } },
    () => store.transaction(read),
  )
  app.patch(
    '/settings',
    {
      schema: {
        summary: 'Change the settings that are given; `paused: true` stops everything',
        body: globalSettingsSchema.partial(),
        response: { 200: changedSchema },
      },
    },
    ({ body }) => change(body),
  )
  app.delete(
    '/settings/overrides',
    { schema: { summary: 'Go back to the config file', response: { 200: changedSchema } } },
    () => change(null),
  )
}
