import { randomBytes } from 'node:crypto'
import type { Comparator, Comparison } from '../compare/comparator.js'
import type { Context } from '../compare/headers.js'
import { createMasker, type Masker, observationOf } from '../mask/masker.js'
import { HASH_LETTERS, holdsToken, keyFingerprint, rehashed, standInOf, tokensIn } from '../mask/token.js'
import type { CandidateSettings } from '../model/settings/settings.js'
import type { CapturedRequest, Observation } from '../model/traffic/exchange.js'
import type { Difference } from '../model/verdicts/difference.js'
import type { KeptObservation } from '../model/verdicts/example.js'
import { asWritten } from '../recording/plain.js'
import type { MaskStamp } from '../recording/recorded.js'

const NO_HASH = 'x'.repeat(HASH_LETTERS)
const MAX_REMEMBERED = 1000

/**
 * A masked request without its masked headers and cookies, and the names of those that `settings` do not replace.
 * Undefined if its path, query or body is masked: that would be another request, and its answer would prove nothing.
 */
export function sendable(
  request: CapturedRequest,
  settings: CandidateSettings,
): { request: CapturedRequest; withheld: string[] } | undefined {
  if (holdsToken(request.url) || holdsToken(request.body.toString('latin1'))) return undefined
  const headers: string[] = []
  const withheld: string[] = []
  for (let i = 0; i < request.headers.length; i += 2) {
    const [key, value] = request.headers.slice(i, i + 2) as [string, string]
    const name = key.toLowerCase()
    if (holdsToken(key)) continue
    if (!holdsToken(value)) {
      headers.push(key, value)
      continue
    }
    const cookies = name === 'cookie' ? value.split(/; */).filter((pair) => !holdsToken(pair)) : []
    if (cookies.length) headers.push(key, cookies.join('; '))
    if (!Object.hasOwn(settings.headers ?? {}, name)) withheld.push(name)
  }
  return { request: { ...request, headers }, withheld }
}

export interface MaskedComparison extends Comparison {
  /** Set if no difference was found, and yet the masked values are not known to agree. */
  undecided?: 'other-secret' | 'masked-value'
  /** Both sides as they were compared. */
  legacy: Observation
  candidate: Observation
}

export type MaskedComparator = (
  compare: Comparator,
  stamp: MaskStamp,
  recorded: Observation,
  answer: Observation,
  context: Context,
) => MaskedComparison

/**
 * Compares a masked recording with a real answer, by masking the answer as the recording was masked. `maskKeys` are
 * the keys to hand, which may be none.
 */
export function maskedComparator(maskKeys: Buffer[]): MaskedComparator {
  const keys = new Map(maskKeys.map((key) => [keyFingerprint(key), key]))
  const strangeKey = randomBytes(32)
  const maskers = new Map<string, { own: Masker | undefined; strange: Masker }>()

  function maskersFor(stamp: MaskStamp): { own: Masker | undefined; strange: Masker } {
    const id = JSON.stringify(stamp)
    const key = keys.get(stamp.key)
    const made = maskers.get(id) ?? { own: key && createMasker(stamp, key), strange: createMasker(stamp, strangeKey) }
    if (maskers.size >= MAX_REMEMBERED) maskers.clear()
    maskers.set(id, made)
    return made
  }

  return (compare, stamp, recorded, answer, context) => {
    const { own, strange } = maskersFor(stamp)
    let ours: KeptObservation = { ...recorded, headers: [...recorded.headers], body: recorded.body.toString() }
    let theirs = (own ?? strange).observation(answer)
    const tokens = tokensIn(textOf(ours))
    if (!own) {
      ours = withHashes(ours, () => NO_HASH)
      theirs = withHashes(theirs, () => NO_HASH)
    } else if (tokens.length > 0) {
      // A token that no key changes was in the answer as such, as when a candidate serves the recording back.
      const literal = new Set(tokensIn(textOf(strange.observation(answer))).map(({ hash }) => hash))
      theirs = withHashes(theirs, (hash) => (literal.has(hash) ? NO_HASH : hash))
    }
    theirs.headers = asWritten(theirs.headers)

    const numbers = new Map<number, string>()
    for (const { kind, isNumber, hash } of tokensIn(`${textOf(ours)}\n${textOf(theirs)}`)) {
      if (isNumber) numbers.set(standInOf(hash), `"[${kind}#${hash}]"`)
    }
    const comparison = compare(observationOf(ours), observationOf(theirs), {
      ...context,
      isMasked: (value) => (typeof value === 'string' ? holdsToken(value) : numbers.has(value as number)),
    })
    const { verdict, reason } = comparison
    const agrees = verdict === 'match' || verdict === 'waived'
    // Session ids are never compared, so they need no key.
    const lacksKey = !own && tokens.some(({ kind }) => kind !== 'session')
    return {
      ...comparison,
      undecided: agrees && lacksKey ? 'other-secret' : verdict === 'skipped' && !reason ? 'masked-value' : undefined,
      differences: comparison.differences.map((each) => withTokens(each, numbers, ours, theirs)),
      legacy: asText(ours),
      candidate: asText(theirs),
    }
  }
}

function textOf({ headers, body }: KeptObservation): string {
  return `${headers.join('\n')}\n${body}`
}

function withHashes({ status, headers, body }: KeptObservation, hashFor: (hash: string) => string): KeptObservation {
  return { status, headers: headers.map((text) => rehashed(text, hashFor)), body: rehashed(body, hashFor) }
}

function asText(kept: KeptObservation): Observation {
  return { ...observationOf({ ...kept, body: kept.body.slice(0, 1) }), body: Buffer.from(kept.body) }
}

/** Stand-ins mean nothing to a reader, so the tokens are put back. */
function withTokens(
  difference: Difference,
  numbers: Map<number, string>,
  ours: KeptObservation,
  theirs: KeptObservation,
): Difference {
  if (difference.kind === 'bytes' && difference.place === '$.body') {
    const described = ({ body }: KeptObservation): string =>
      JSON.stringify(body.startsWith('[binary:') ? body.slice(0, 60) : `${Buffer.byteLength(body)} bytes`)
    return { ...difference, at: difference.place, legacy: described(ours), candidate: described(theirs) }
  }
  const restored = { ...difference }
  for (const side of ['legacy', 'candidate'] as const) {
    const json = difference[side]
    if (json)
      restored[side] = json.replace(/"(?:[^"\\]|\\.)*"|\d{15,}/g, (found) => numbers.get(Number(found)) ?? found)
  }
  return restored
}
