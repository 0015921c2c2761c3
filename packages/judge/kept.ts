import { randomBytes } from 'node:crypto'
import { parseJson } from '../body/formats/json.js'
import { createValueComparator } from '../compare/comparator.js'
import { type Comparison, combined } from '../compare/comparison.js'
import type { Context } from '../compare/context.js'
import { type Covered, coveredPaths } from '../compare/coverage.js'
import { isBinaryBody, keyFingerprint, rehashed, tokensIn } from '../mask/token.js'
import type { CapturedRequest, Observation } from '../model/traffic/exchange.js'
import type { HeaderList } from '../model/traffic/headers.js'
import type { Example, KeptObservation, KeptRequest } from '../model/verdicts/example.js'
import { contextOf } from './context.js'
import type { Judge } from './judge.js'
import { type Kept, maskedValues, observationOf } from './masked.js'

// Judging what was kept: a masked response of legacy's against a new answer, or a whole example once more.

export interface NewAnswer {
  legacy: Kept<KeptObservation>
  answer: Observation
  context: Context
  /** The keys with which legacy's response may have been masked. */
  keys: Buffer[]
  /** What became of legacy's masked headers where they were kept, such as a file's escapes. */
  respell?(headers: HeaderList): string[]
}

/** Compares a masked response of legacy's with a real answer, by masking the answer in the same way. */
export function compareWithKept(judge: Judge, given: NewAnswer): Comparison & { candidate: KeptObservation } {
  const { legacy, answer, context, keys, respell } = given
  const key = keys.find((each) => keyFingerprint(each) === legacy.masked.key)
  const maxBytes = isBinaryBody(legacy.kept.body) ? 0 : undefined
  const { kept, masked } = judge.keep((masker) => masker.observation(answer, context.request.url, maxBytes), {
    masking: legacy.masked,
    key: key ?? randomBytes(32),
    edition: legacy.masked.edition ?? 1,
  })
  const candidate = { ...kept, headers: respell?.(kept.headers) ?? kept.headers }
  if (key)
    return { ...judge.compareKept({ legacy: legacy.kept, candidate, context }, [legacy.masked, masked]), candidate }

  // Without the key, everything but the masked values can still be compared. Session ids never are, but a JWT's claims are.
  const blank = { legacy: withoutHashes(legacy.kept), candidate: withoutHashes(candidate) }
  const comparison = { ...judge.compareKept({ ...blank, context }, [{}]), candidate: blank.candidate }
  const needsKey =
    tokensIn(`${legacy.kept.headers} ${legacy.kept.body}`).some(({ kind }) => kind !== 'session') ||
    Object.values(legacy.masked.fitted ?? {}).some((shapes) => shapes.includes('jwt'))
  const agrees = comparison.verdict === 'match' || comparison.verdict === 'waived'
  return agrees && needsKey ? { ...comparison, verdict: 'inconclusive', reason: 'other-secret' } : comparison
}

function withoutHashes({ status, headers, body }: KeptObservation): KeptObservation {
  const blanked = (text: string): string => rehashed(text, (letters) => 'x'.repeat(letters.length))
  return { status, headers: headers.map(blanked), body: blanked(body) }
}

export function requestOf(kept: KeptRequest): CapturedRequest {
  return { ...kept, body: Buffer.from(kept.body) }
}

/** The context in which an example was judged. */
export function contextOfExample({ request, at, systems = {} }: Example): Context {
  return contextOf({ request: requestOf(request), at: Date.parse(at) }, systems)
}

/** Judges an example once more, under the judge's policy as it stands at the time `now`. */
export function reviewExample(judge: Judge, example: Example, now: number): Comparison {
  const { legacy, candidate, masked, differences } = example
  const context = { ...contextOfExample(example), reviewedAt: now, masked: maskedValues([masked]) }
  const compareValues = createValueComparator(judge.policy)
  // An example does not hold all of its rows, so only the values in which they differed are tried.
  const rows = differences
    .filter(({ at }) => at.startsWith('$.rows'))
    .map(({ at, legacy = '', candidate = '' }) => compareValues(parseJson(legacy), parseJson(candidate), at, context))
  return combined([judge.compareKept({ legacy, candidate, context }, [masked]), ...rows])
}

/** The paths of an example that the judge's rules and waivers speak for at the time `now`. */
export function coveredIn({ policy }: Judge, example: Example, now: number): Record<'legacy' | 'candidate', Covered[]> {
  const context = { at: now, masked: maskedValues([example.masked]) }
  return {
    legacy: coveredPaths(policy, observationOf(example.legacy), context),
    candidate: coveredPaths(policy, observationOf(example.candidate), context),
  }
}
