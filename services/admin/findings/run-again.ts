import { z } from 'zod'
import { createDirectory } from '../../../packages/apis/directory.js'
import { judges } from '../../../packages/judge/judge.js'
import { observationOf } from '../../../packages/mask/masker.js'
import { withoutHeaders } from '../../../packages/model/traffic/headers.js'
import { differenceSchema } from '../../../packages/model/verdicts/difference.js'
import type { Example } from '../../../packages/model/verdicts/example.js'
import { createClient } from '../../../packages/replay/client.js'
import { mayBeDisguisedWrite } from '../../../packages/replay/disguise.js'
import { replayOf } from '../../../packages/replay/request.js'
import { replayMarker } from '../../../packages/secret/replay-mark.js'
import { type RouteContext, refusal } from '../routes.js'
import { type Case, compareKept, policyOf, requestOf } from './finding-context.js'

const TIMEOUT_MS = 10_000
/** What masking puts in the place of a value, also as it stands in a URL. */
const MASKED = /(\[|%5B)[a-z-]+(:|#|%3A|%23)[a-z]{10}(\]|%5D)/

export const rerunSchema = z.object({
  result: z
    .enum(['recurs', 'gone', 'other-status'])
    .describe('other-status: the status changed, perhaps for want of credentials, so the finding could not show'),
  status: z.int(),
  build: z.string(),
  differences: z.array(differenceSchema).describe("Between legacy's kept answer and the candidate's new one"),
  omitted: z.array(z.string()).describe('Headers that were not sent, since only their masked form is kept'),
})
export type Rerun = z.infer<typeof rerunSchema>

/** Sends a kept read to the candidate alone, with `headers` in place of its own. Nothing is counted or kept. */
export async function runAgain(
  { candidate, keys, relay }: RouteContext,
  { finding, api, global }: Case,
  example: Example,
  headers: Record<string, string>,
): Promise<Rerun> {
  if (!candidate) throw refusal(409, 'This admin process was started without --candidate, so it has nobody to ask.')
  if (global.paused) throw refusal(409, 'Verification is paused.')
  const kept = example.request
  const omitted = kept.headers.filter((_, i) => i % 2 === 0 && MASKED.test(`${kept.headers[i]}${kept.headers[i + 1]}`))
  const dropped = new Set([...omitted, ...Object.keys(headers), 'content-encoding'].map((name) => name.toLowerCase()))
  const request = {
    ...requestOf(kept),
    headers: [...withoutHeaders(kept.headers, (name) => dropped.has(name)), ...Object.entries(headers).flat()],
  }
  if (api.settings.mode !== 'read' || example.write || mayBeDisguisedWrite(request)) {
    throw refusal(409, 'Only a request of an API whose mode is read can be run again.')
  }
  if (MASKED.test(kept.url) || MASKED.test(kept.body)) {
    throw refusal(409, 'Part of this URL or body was masked, so it cannot be sent as it was. Try another example.')
  }
  const replay = replayOf(request, api.settings.candidate, replayMarker(keys)())
  if (!replay) throw refusal(409, 'A CANDIDATE_ variable that this API needs is not set in the admin process.')

  const client = createClient(candidate, TIMEOUT_MS)
  const answer = await client.ask(replay).finally(client.close)
  if (typeof answer === 'string') throw refusal(424, `The candidate gave no answer: ${answer}.`)

  const listed = { ...api, declared: api.source !== 'discovered' }
  const directory = createDirectory({ version: 0, global, verifyDiscovered: relay.verifyDiscovered, apis: [listed] })
  const judge = judges(keys.mask)(global, directory.named(api.name))
  const fresh = judge.masker.evidence(
    request,
    observationOf({ status: 0, headers: [], body: '' }),
    answer,
    [],
  ).candidate
  const { rules, waivers } = policyOf(api.settings, global)
  // Legacy's answer is old, so no time in it can be near the new one.
  const timeless = rules.map((rule) => (rule.as === 'timestamp' ? { ...rule, within: undefined } : rule))
  const policy = { rules: timeless, waivers, ignoreHeaders: [global.build.header ?? 'x-build'] }
  const { differences, verdict } = compareKept({ ...example, candidate: fresh }, policy, { candidate })
  if (verdict === 'skipped') throw refusal(409, 'The new answer could not be compared with the kept one.')
  const recurs = differences.some(({ place }) => place === finding.place)
  return {
    result: recurs ? 'recurs' : fresh.status === example.legacy.status ? 'gone' : 'other-status',
    status: fresh.status,
    build: judge.buildOf(answer),
    differences: differences.map(({ legacy, candidate, ...rest }) => ({
      ...rest,
      legacy: legacy?.slice(0, 4096),
      candidate: candidate?.slice(0, 4096),
    })),
    omitted: omitted.filter((name) => !Object.hasOwn(headers, name.toLowerCase())),
  }
}
