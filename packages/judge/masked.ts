import { createHmac, hash } from 'node:crypto'
import type { Limits } from '../body/limits.js'
import { withUtf8 } from '../body/media.js'
import type { Value } from '../body/value.js'
import type { MaskedValues } from '../compare/context.js'
import { tokenShape } from '../compare/pages/tokens.js'
import { COMMON_SHAPES, compilePolicy, type ShapeClause } from '../compare/policy.js'
import { sessionShape } from '../compare/session.js'
import type { Shape } from '../compare/shape.js'
import { createMasker, type Masker } from '../mask/masker.js'
import {
  hashOf,
  holdsToken,
  isBinaryBody,
  keyFingerprint,
  lettersOf,
  rehashed,
  tokenOf,
  tokenSpansIn,
  tokensIn,
} from '../mask/token.js'
import type { Masking, Rule } from '../model/settings/rule.js'
import type { Observation } from '../model/traffic/exchange.js'
import { headerValue, withoutHeaders } from '../model/traffic/headers.js'
import { type KeptObservation, MASK_EDITION, type MaskStamp, type ShapeNotes } from '../model/verdicts/example.js'
import { outlinesOf, partNotes } from './notes.js'

// A token hides whether its value was a UUID, a JWT or a time. So rules are tried on each value before it is masked,
// and the results are kept as notes, by which masked data is judged as the real data would have been.

/** The kind of token for a session cookie's value, and the name of its shape in the notes. */
const SESSION = 'session'
/** The same for a CSRF token or a nonce. */
const CSRF = 'csrf'

/** Something masked, with the stamp that says how. */
export interface Kept<T> {
  kept: T
  masked: MaskStamp
}

/** How to mask. `edition` is that of the defaults. */
export interface MaskedAs {
  masking: Masking
  key: Buffer
  edition?: number
}

/** Names what a rule asks of a value, wherever the rule applies. */
export function shapeNameOf(rule: Rule): string {
  return rule.as === 'pattern' ? `pattern ${rule.pattern}` : rule.as
}

/** The shapes to try on masked values: those that need no setting, and the patterns of `rules`. */
export function shapesToTry(rules: Rule[]): ShapeClause[] {
  const patterns = new Map(
    rules.flatMap((rule) => (rule.as === 'pattern' ? [[rule.pattern, { ...rule, at: '$' }]] : [])),
  )
  return [...COMMON_SHAPES, ...(compilePolicy({ rules: [...patterns.values()], waivers: [] }).here as ShapeClause[])]
}

/** Runs `mask` with a masker, and notes which of `shapes` each value that it masked fits. */
export function maskWithNotes<T>(
  { masking, key, edition = MASK_EDITION, shapes, limits }: MaskedAs & { shapes: ShapeClause[]; limits: Limits },
  mask: (masker: Masker) => T,
): Kept<T> {
  const real = new Map<string, Value>()
  const made: string[] = []
  const onToken = (token: string, value: Value): void => {
    real.set(token, value)
    made.push(token)
  }
  const parts = partNotes(
    shapes.filter(({ rule }) => rule.as === 'pattern'),
    shapeNameOf,
  )
  const kept = withoutLiteralTokens(
    mask(createMasker(masking, key, { limits, edition, onToken, onParts: parts.add })),
    made,
  )
  const masked: MaskStamp = { key: keyFingerprint(key), add: masking.add, exempt: masking.exempt, edition }
  Object.assign(masked, parts.notes(), outlinesOf(real, key))
  const digest = (text: string): string => createHmac('sha256', key).update(`gist ${text}`).digest('hex').slice(0, 16)
  if (real.size > 0) masked.tried = shapes.map(({ rule }) => shapeNameOf(rule))
  for (const [token, value] of real) {
    const found = shapes.map(({ rule, read }) => [shapeNameOf(rule), read(value)] as const)
    if (tokenOf(token)?.kind === SESSION) found.push([SESSION, sessionShape(value as string)])
    if (tokenOf(token)?.kind === CSRF) found.push([CSRF, tokenShape(value as string)])
    for (const [name, shape] of found) {
      if (!shape) continue
      const { gist, notation, issuedMs, signed } = shape
      masked.fitted ??= {}
      masked.fitted[token] = [...(masked.fitted[token] ?? []), name]
      if (gist) masked.gists = Object.assign(masked.gists ?? {}, { [token]: digest(gist) })
      if (!notation && issuedMs === undefined) continue
      masked.traits = Object.assign(masked.traits ?? {}, {
        [token]: { notation, issuedMs, signed: signed && digest(signed) },
      })
    }
  }
  return { kept, masked }
}

/** Changes each token that masking did not make, so that a candidate cannot pass by serving a recording back. */
function withoutLiteralTokens<T>(kept: T, made: string[]): T {
  const text = JSON.stringify(kept)
  const spare = new Map<string, number>()
  for (const token of tokensIn(made.join())) spare.set(token.hash, (spare.get(token.hash) ?? 0) + 1)
  const literal = new Set<string>()
  for (const token of tokensIn(text)) {
    spare.set(token.hash, (spare.get(token.hash) ?? 0) - 1)
    if (spare.get(token.hash) === -1) literal.add(token.hash)
  }
  if (literal.size === 0) return kept
  return JSON.parse(
    rehashed(text, (letters) => (literal.has(letters) ? lettersOf(hash('sha256', letters, 'buffer')) : letters)),
  )
}

/** What the notes of both sides say about their masked values. With their `key`, a token also equals its value in clear. */
export function maskedValues(notes: ShapeNotes[], key?: Buffer): MaskedValues {
  function hashIn(text: string): string | undefined {
    if (!holdsToken(text)) return key && hashOf(text, key)
    return tokensIn(text).length === 1 ? tokenOf(text)?.hash : undefined
  }
  function noted(token: string, name: string): Shape | undefined {
    const own = notes.find(({ fitted }) => fitted?.[token]?.includes(name))
    return own && { gist: own.gists?.[token], ...own.traits?.[token] }
  }
  return {
    typeOf(value) {
      if (typeof value !== 'string' || !holdsToken(value)) return undefined
      return tokenOf(value)?.isNumber ? 'number' : 'string'
    },
    areOneValue: (one, other) => one !== other && holdsToken(one + other) && (hashIn(one) ?? false) === hashIn(other),
    spansIn: tokenSpansIn,
    shapeOf(value, rule) {
      const [token, name] = [value as string, shapeNameOf(rule)]
      if (!tokenOf(token) && !(rule.as === 'pattern' && notes.some(({ fitted }) => fitted?.[token]))) return 'unknown'
      const shape = noted(token, name)
      if (!shape) return notes.every(({ tried }) => tried?.includes(name)) ? undefined : 'unknown'
      return rule.as === 'pattern' || rule.as === 'uuid' ? {} : shape
    },
    sessionShapeOf: (token) => (tokenOf(token)?.kind === SESSION ? (noted(token, SESSION) ?? 'unknown') : undefined),
    tokenShapeOf: (token) => noted(token, CSRF),
  }
}

/** A kept observation in the form that is compared. */
export function observationOf({ status, headers, body }: KeptObservation): Observation {
  const plain = withoutHeaders(headers, (name) => name === 'content-encoding' && body !== '')
  const type = headerValue(plain, 'content-type')
  return {
    status,
    headers: plain.map((text, i) => (i % 2 && text === type ? withUtf8(text) : text)),
    // 0xff is in no UTF-8 text, so the stand-in for a binary body is compared as bytes again.
    body: isBinaryBody(body) ? Buffer.from(`\xff${body}`, 'latin1') : Buffer.from(body),
  }
}
