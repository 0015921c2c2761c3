import { z } from 'zod'
import { createDirectory } from '../../../packages/apis/directory.js'
import { compareWithKept, contextOfExample, requestOf } from '../../../packages/judge/kept.js'
import { observationOf } from '../../../packages/judge/masked.js'
import type { Snapshot } from '../../../packages/model/settings/snapshot.js'
import { withoutHeaders } from '../../../packages/model/traffic/headers.js'
import { differenceSchema } from '../../../packages/model/verdicts/difference.js'
import type { Example } from '../../../packages/model/verdicts/example.js'
import type { Reason } from '../../../packages/model/verdicts/verdict.js'
import { createClient } from '../../../packages/replay/client.js'
import { replayer } from '../../../packages/replay/permit.js'
import { readSnapshot } from '../../../packages/store/settings/settings.js'
import { type RouteContext, refusal } from '../routes.js'
import { type Case, judgeFor } from './finding-context.js'

const TIMEOUT_MS = 10_000
const ONLY_READS = 'Only a request of an API whose mode is read can be run again.'
const EXPLANATIONS: Partial<Record<Reason, string>> = {
  paused: 'Verification is paused.',
  off: 'Only a request of an API that is switched on, and whose mode is read, can be run again.',
  'unsafe-method': 'This request may be a write, so it is not sent again.',
  action: 'This URL names an action. Declare its API with the mode read if it changes nothing.',
  'masked-request': 'Part of this URL or body was masked, so it cannot be sent as it was. Try another example.',
  'no-credentials': 'A CANDIDATE_ variable that this API needs is not set in the admin process.',
}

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
  context: RouteContext,
  { finding, api, global }: Case,
  example: Example,
  headers: Record<string, string>,
): Promise<Rerun> {
  const { candidate, keys, relay, store } = context
  if (!candidate) throw refusal(409, 'This admin process was started without --candidate, so it has nobody to ask.')
  if (example.write) throw refusal(409, ONLY_READS)
  // The kept body is decompressed.
  const kept = withoutHeaders(
    example.request.headers,
    (name) => name === 'content-encoding' || Object.hasOwn(headers, name),
  )
  const request = { ...requestOf(example.request), headers: [...kept, ...Object.entries(headers).flat()] }
  const snapshot = await store.transaction((sql) => readSnapshot(sql, relay.verifyDiscovered))
  const directory = createDirectory(snapshot as Snapshot)
  const replay = replayer(keys, candidate)(directory, directory.named(api.name), request, { masked: true })
  if ('verdict' in replay) throw refusal(409, EXPLANATIONS[replay.reason] ?? ONLY_READS)

  const client = createClient(candidate, TIMEOUT_MS)
  const answer = await client.ask(replay).finally(client.close)
  if (typeof answer === 'string') throw refusal(424, `The candidate gave no answer: ${answer}.`)

  const judge = judgeFor(context, { global, api })
  const systems = { ...example.systems, candidate: candidate.host }
  const then = { ...contextOfExample({ ...example, systems }), replayedAt: Date.now() }
  const legacy = { kept: example.legacy, masked: example.masked }
  const comparison = compareWithKept(judge, { legacy, answer, context: then, keys: [keys.mask] })
  const { verdict, reason, undecided } = comparison
  if (verdict === 'skipped' || reason === 'other-secret' || undecided?.includes(finding.place)) {
    throw refusal(409, 'The new answer could not be compared with the kept one.')
  }
  // Masking may have been widened since the example was kept, and what is shown must follow it.
  const { differences } = judge.masker.evidence(
    request,
    observationOf(example.legacy),
    observationOf(comparison.candidate),
    comparison.differences,
  )
  const recurs = differences.some(({ place }) => place === finding.place)
  return {
    result: recurs ? 'recurs' : answer.status === example.legacy.status ? 'gone' : 'other-status',
    status: answer.status,
    build: judge.buildOf(answer),
    differences,
    omitted: replay.withheld,
  }
}
