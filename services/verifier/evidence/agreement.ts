import type { Api } from '../../../packages/apis/directory.js'
import { contentOf } from '../../../packages/body/content.js'
import type { Content } from '../../../packages/body/format.js'
import { MAX_DEPTH, TooLarge } from '../../../packages/body/limits.js'
import type { Judge } from '../../../packages/judge/judge.js'
import type { Judgement, Pair } from '../../../packages/judge/pair.js'
import { expiryOf, waiverKey } from '../../../packages/model/settings/rule.js'
import type { Observation } from '../../../packages/model/traffic/exchange.js'
import { headerValue } from '../../../packages/model/traffic/headers.js'
import type { Outcome } from '../../../packages/model/verdicts/outcome.js'
import type { RowChange } from '../../../packages/model/writes/row-change.js'
import { entryOf } from '../../../packages/runtime/maps.js'
import { rateLimiter } from '../../../packages/runtime/rate.js'
import type { VerifierContext } from '../context.js'
import { hasSuccessStatus, isRefusal } from './success.js'
import { answerKeyOf, freeNamesOf, mixed, requestKeyOf } from './variety.js'

/** Every agreement is read on the main thread, so a larger body is not: it is no refusal, and its size tells it apart. */
const READ_LIMITS = { bytes: 32 * 1024, depth: MAX_DEPTH, error: TooLarge }
const NO_BODY = Buffer.alloc(0)
/** Reading an answer costs as much as comparing it. Past this rate on one API, one answer stands for several. */
const READ_RATE = { perSecond: 50, burst: 3500, thenOneIn: 7 }

export type Agreement = Pick<Outcome, 'success' | 'answerKey' | 'waivers'>
type AnswerReader = (pair: Pair, content: Content | undefined) => number

/** A judge is made anew whenever the settings change, and so is its reader. */
const readers = new WeakMap<Judge, AnswerReader>()

/** What readiness needs to know of a pair that agreed: whether it was a success, how new it is, and its waivers. */
export async function weighAgreement(
  { directory, judgeOf, run }: VerifierContext,
  api: Api,
  pair: Pair,
  used: Judgement['waivers'],
): Promise<Agreement> {
  const { legacy, rows, context } = pair
  const { success } = api.settings
  const changedRows = rows && (rows.legacy.length > 0 || (rows.partlySeen.length > 0 ? undefined : false))
  if (!hasSuccessStatus(success, legacy, changedRows)) return {}
  const content = smallContentOf(legacy)
  const succeeded = success?.at
    ? await run(api, 'hasResultCode', success.at, success.equals, legacy)
    : !content || !isRefusal(content)
  if (!succeeded) return {}

  const judge = judgeOf(directory().global, api)
  const read = entryOf(readers, judge, () => answerReader(judge))
  return {
    success: requestKeyOf(context.request),
    answerKey: read(pair, content),
    waivers: used && narrowKeys(judge, used, context.at),
  }
}

function answerReader({ policy }: Judge): AnswerReader {
  const freeNames = freeNamesOf(policy)
  const underRate = rateLimiter()
  let unread = 0
  let lastKey = 0
  return (pair, content) => {
    const mayRead = underRate(Date.now(), READ_RATE.perSecond, READ_RATE.burst)
    if (!mayRead && ++unread < READ_RATE.thenOneIn) return lastKey
    unread = 0
    lastKey = keyOfPair(pair, content, freeNames)
    return lastKey
  }
}

/** The key of legacy's body, and of its rows or of the headers that stand in for a body. */
function keyOfPair(pair: Pair, content: Content | undefined, freeNames: Set<number>): number {
  const { legacy, candidate, rows } = pair
  const { request } = pair.context
  // The rows of a write rightly repeat the request's body.
  const asked = rows || request.body.length > READ_LIMITS.bytes ? { ...request, body: NO_BODY } : request
  const keyOf = (ours: Buffer, theirs: Buffer): number =>
    ours.length > READ_LIMITS.bytes ? mixed(ours.length) : answerKeyOf(asked, ours, theirs, freeNames)
  const other = content && !legacy.body.equals(candidate.body) ? smallContentOf(candidate) : undefined
  let key = content ? keyOf(content.bytes, (other ?? content).bytes) : mixed(legacy.body.length)
  if (rows) key += keyOf(rowsText(rows.legacy), rowsText(rows.candidate))
  else if (legacy.status >= 300 || legacy.body.length === 0) key += keyOf(headText(legacy), headText(candidate))
  return key >>> 0
}

function smallContentOf(response: Observation): Content | undefined {
  if (response.body.length > READ_LIMITS.bytes) return undefined
  try {
    return contentOf(response, READ_LIMITS)
  } catch (error) {
    if (error instanceof TooLarge) return undefined
    throw error
  }
}

function rowsText(changes: RowChange[]): Buffer {
  return Buffer.from(JSON.stringify(changes.map(({ before, after }) => after ?? before)))
}

/** What a redirect or the answer to a HEAD has to say. */
function headText({ headers }: Observation): Buffer {
  return Buffer.from(`${headerValue(headers, 'location')} ${headerValue(headers, 'content-length')}`)
}

function narrowKeys({ policy }: Judge, used: NonNullable<Judgement['waivers']>, time: number): string[] | undefined {
  if (used.some(({ broad }) => broad)) return undefined
  const relied = policy.waivers.filter((waiver) => used.some(({ at }) => at === waiver.at) && time < expiryOf(waiver))
  // The settings may have changed since the comparison.
  return relied.length < used.length ? undefined : [...new Set(relied.map(waiverKey))]
}
