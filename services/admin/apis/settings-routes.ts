import { stringify } from 'yaml'
import { z } from 'zod'
import { catchAllName, parseApiName } from '../../../packages/model/settings/api-name.js'
import { apiSettingsSchema, type Config, globalSettingsSchema } from '../../../packages/model/settings/settings.js'
import { type Snapshot, settingsOf, settingsToDeclare } from '../../../packages/model/settings/snapshot.js'
import { criteriaSchema } from '../../../packages/report/readiness.js'
import { changeSettings } from '../../../packages/store/settings/change.js'
import { overrideGlobal, readGlobal, readSnapshot, setCriteria } from '../../../packages/store/settings/settings.js'
import type { Sql } from '../../../packages/store/sql.js'
import { type ChangeRequest, checkRevision, conditionalHeaders, inForceSchema } from '../changes.js'
import { type AdminApp, described, found, type RouteContext, sendFile } from '../routes.js'

const viewSchema = globalSettingsSchema.extend({
  overridden: z.array(z.string()),
  revision: z.string(),
  criteria: criteriaSchema,
  controls: apiSettingsSchema
    .pick({ verify: true, ratio: true, maxPerSecond: true, window: true, retry: true, success: true })
    .describe('What an API gets that sets none of these'),
})
export type SettingsView = z.infer<typeof viewSchema>
const changedSchema = viewSchema.extend(inForceSchema.shape)
const changing = { headers: conditionalHeaders, response: { 200: changedSchema } }

export function settingsRoutes(app: AdminApp, { store, relay }: RouteContext): void {
  async function read(sql: Sql): Promise<SettingsView> {
    const { global, overridden, revision, criteria } = await readGlobal(sql)
    const { verify, ratio, maxPerSecond, window, retry, success } = settingsOf(
      { global, verifyDiscovered: false },
      { name: 'GET /', declared: true, settings: {} },
    )
    return {
      ...global,
      overridden,
      revision,
      criteria,
      controls: { verify, ratio, maxPerSecond, window, retry, success },
    }
  }

  async function change(
    { user, headers }: ChangeRequest,
    work: (sql: Sql) => Promise<void>,
  ): Promise<z.infer<typeof changedSchema>> {
    const view = await store.transaction(async (sql) => {
      await changeSettings(sql, user.name, async () => {
        checkRevision(headers, (await readGlobal(sql)).revision)
        await work(sql)
      })
      return read(sql)
    })
    return { ...view, broadcast: await relay.refresh() }
  }

  app.get('/settings', described('The settings that hold for every API', { response: { 200: viewSchema } }), () =>
    store.transaction(read),
  )
  app.patch(
    '/settings',
    described('Change the settings that are given; `paused: true` stops everything', {
      body: globalSettingsSchema.partial(),
      ...changing,
    }),
    (request) => change(request, (sql) => overrideGlobal(sql, request.body)),
  )
  app.delete('/settings/overrides', described('Go back to the config file', changing), (request) =>
    change(request, (sql) => overrideGlobal(sql, null)),
  )
  app.put(
    '/settings/criteria',
    described('Set what it takes for an API to be ready', { body: criteriaSchema.partial(), ...changing }),
    (request) => change(request, (sql) => setCriteria(sql, undefined, request.body)),
  )
  app.get('/settings/export', described('All settings in force, as a config file'), async (_, reply) => {
    const snapshot = await store.transaction((sql) => readSnapshot(sql, relay.verifyDiscovered))
    return sendFile(
      reply,
      'understudy.yaml',
      'application/yaml; charset=utf-8',
      configText(found(snapshot, 'settings')),
    )
  })
}

/** A config file under which the same requests are verified in the same way. */
function configText(snapshot: Snapshot): string {
  const { halted: _, ...global } = snapshot.global
  // If the file declared a catch-all API, that API would take every request of its method.
  const catchAlls = snapshot.apis.filter(
    ({ name, declared }) => !declared && name === catchAllName(parseApiName(name).method),
  )
  const apis = snapshot.apis
    .filter((api) => !catchAlls.includes(api))
    .map((api) => ({ name: api.name, when: api.when, ...settingsToDeclare(snapshot, api) }))
  const notes = catchAlls.map(({ name }) => `# The settings of ${name} are left out: a file cannot name it.\n`)
  return notes.join('') + stringify({ ...global, apis } satisfies Config, { aliasDuplicateObjects: false })
}
