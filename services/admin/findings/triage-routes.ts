import { isDeepStrictEqual } from 'node:util'
import { z } from 'zod'
import { ruleSchema, type Waiver, waiverSchema } from '../../../packages/model/settings/rule.js'
import { apiSettingsSchema } from '../../../packages/model/settings/settings.js'
import { TOKEN } from '../../../packages/model/traffic/headers.js'
import { parseOrExplain, placeOf } from '../../../packages/runtime/usage-error.js'
import { audit } from '../../../packages/store/access/audit.js'
import { changeSettings } from '../../../packages/store/settings/change.js'
import { overrideApi, overrideGlobal } from '../../../packages/store/settings/settings.js'
import type { Sql } from '../../../packages/store/sql.js'
import { type Finding, findingSchema } from '../../../packages/store/verdicts/read-findings.js'
import { decide, readStatusPairs } from '../../../packages/store/verdicts/triage.js'
import { checkRevision, conditionalHeaders, inForceSchema } from '../changes.js'
import { type AdminApp, described, idParams, type RouteContext, refusal } from '../routes.js'
import { type Case, type Clauses, exampleParams, joined, readCase, readKeptExample } from './finding-context.js'
import { previewOf, previewSchema } from './preview.js'
import { rerunSchema, runAgain } from './run-again.js'

const everywhere = z.boolean().default(false).describe('For all APIs, and not only that of the finding')
const { reason, expires, tolerance, nullAsAbsent, statuses } = waiverSchema.shape

const decisionSchema = z.discriminatedUnion('state', [
  z.strictObject({
    state: z.literal('ruled'),
    rule: ruleSchema.optional().describe('The suggested one by default'),
    everywhere,
  }),
  z.strictObject({
    state: z.literal('waived'),
    reason,
    expires,
    tolerance,
    nullAsAbsent,
    statuses: statuses.describe('For a status: the pair that its examples show, by default'),
    everywhere,
  }),
  z.strictObject({ state: z.literal(['legacy-bug', 'fixed', 'open']), note: z.string().trim().max(1000).optional() }),
])
export type DecisionInput = z.input<typeof decisionSchema>

/** The rule or the waiver that a decision adds, if any. A waiver's author is the user whom the token names. */
async function clausesOf(
  sql: Sql,
  decision: z.infer<typeof decisionSchema>,
  { finding }: Case,
  by: string,
): Promise<Clauses> {
  if (decision.state === 'ruled') {
    const rule = decision.rule ?? finding.suggestion
    if (!rule) throw refusal(400, 'rule is required, since none is suggested for this finding')
    return { rules: [rule], waivers: [] }
  }
  const { kind } = finding
  // Neither kind is a difference of the candidate's, so there is nothing for a waiver to accept.
  if (decision.state !== 'waived' || kind === 'unfollowed' || kind === 'disturbed') return { rules: [], waivers: [] }
  const { state: _state, everywhere: _everywhere, ...terms } = decision
  // A waiver accepts only what its finding shows, unless its own terms are narrower still.
  const reach =
    terms.statuses || terms.tolerance || terms.nullAsAbsent
      ? {}
      : kind === 'status'
        ? { statuses: await statusesOf(sql, finding) }
        : { kind }
  const where = (path: PropertyKey[]): string => (path[0] === 'at' ? "The finding's place" : placeOf(path))
  return { rules: [], waivers: [parseOrExplain(waiverSchema, { ...terms, ...reach, at: finding.place, by }, where)] }
}

async function statusesOf(sql: Sql, { id }: Finding): Promise<Waiver['statuses']> {
  const pairs = await readStatusPairs(sql, id)
  if (pairs.length === 1) return pairs[0]
  const shown = pairs.map(({ legacy, candidate }) => `${legacy} against ${candidate}`).join(', and ') || 'none'
  throw refusal(400, `statuses is required, to say which pair is accepted; the examples of this finding show ${shown}`)
}

export function triageRoutes(app: AdminApp, context: RouteContext): void {
  const { store, relay } = context

  app.post(
    '/findings/:id/triage',
    described('Accept a rule, waive, or mark as a bug in legacy, as fixed or as open', {
      params: idParams,
      headers: conditionalHeaders,
      body: decisionSchema,
      response: { 200: findingSchema.extend(inForceSchema.shape) },
    }),
    async ({ params: { id }, body, headers, user: { name: by } }) => {
      const { finding } = await store.transaction((sql) =>
        changeSettings(sql, by, async () => {
          const before = await readCase(sql, context, id)
          checkRevision(headers, before.finding.revision)
          const everywhere = 'everywhere' in body && body.everywhere
          const present = everywhere ? before.global : before.api.settings
          const added = await clausesOf(sql, body, before, by)
          for (const list of ['rules', 'waivers'] as const) {
            const [clause] = added[list]
            if (!clause || present[list].some((each) => isDeepStrictEqual(each, clause))) continue
            const change = parseOrExplain(
              apiSettingsSchema.partial(),
              { [list]: joined(present, added)[list] },
              placeOf,
            )
            await (everywhere ? overrideGlobal(sql, change) : overrideApi(sql, before.api.id, change))
          }
          const note =
            body.state === 'waived' ? body.reason : body.state === 'ruled' ? undefined : body.note || undefined
          await decide(sql, before.finding, { state: body.state, by, note, everywhere })
          return readCase(sql, context, id)
        }),
      )
      return { ...finding, broadcast: await relay.refresh() }
    },
  )

  app.post(
    '/findings/:id/preview',
    described('What a rule or a waiver would change in the kept examples. Nothing is saved', {
      params: idParams,
      body: decisionSchema,
      response: { 200: previewSchema },
    }),
    async ({ params, body, user }) => {
      const subject = await store.transaction((sql) => readCase(sql, context, params.id))
      const clauses = await store.transaction((sql) => clausesOf(sql, body, subject, user.name))
      return previewOf(context, subject, clauses, 'everywhere' in body && body.everywhere)
    },
  )

  app.post(
    '/findings/:id/examples/:example/run',
    described("Send a read to the candidate again, and compare with legacy's kept answer", {
      params: exampleParams,
      body: z.strictObject({
        headers: z
          .record(
            z.string().toLowerCase().regex(TOKEN, 'must be a header name'),
            z.string().regex(/^[\t -~]*$/, 'must be printable ASCII'),
          )
          .refine((headers) => !('host' in headers), 'must not hold Host')
          .default({})
          .describe('Such as credentials, which are kept only in masked form. They are not stored'),
      }),
      response: { 200: rerunSchema },
    }),
    async ({ params, body, user }) => {
      const subject = await store.transaction((sql) => readCase(sql, context, params.id))
      const rerun = await runAgain(context, subject, await readKeptExample(store, params), body.headers)
      const { api, apiId, place } = subject.finding
      const entry = { action: 'run again', target: `${api} at ${place}`, apiId, after: { result: rerun.result } }
      await store.transaction((sql) => audit(sql, user.name, [entry]))
      return rerun
    },
  )
}
