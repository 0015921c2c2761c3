import type { Value } from '../body/value.js'
import { type ShapeClause, scalarText } from '../compare/policy.js'
import { contrastOfOutlines, outlineOf } from '../mask/contrast.js'
import { scalarIn } from '../mask/difference.js'
import { tokenOf } from '../mask/token.js'
import type { Rule } from '../model/settings/rule.js'
import type { Difference } from '../model/verdicts/difference.js'
import type { ShapeNotes } from '../model/verdicts/example.js'

// Notes on real values, beyond the shape of each: what is needed to judge and to explain a difference without them.

const MAX_OUTLINES = 200
const MAX_PARTLY_MASKED_LENGTH = 2000
const ORIGIN = /^(?:https?:)?\/\/[^/?#]+/

/** Notes which of `patterns` each partly masked text fits, such as a link with a token in it. */
export function partNotes(
  patterns: ShapeClause[],
  nameOf: (rule: Rule) => string,
): { add(masked: string, real: string): void; notes(): ShapeNotes } {
  const fitted = new Map<string, string[]>()
  const note = (masked: string, real: string): unknown =>
    fitted.set(
      masked,
      patterns.flatMap(({ rule, read }) => (read(real) ? nameOf(rule) : [])),
    )
  return {
    add(masked, real) {
      if (patterns.length === 0 || masked.length > MAX_PARTLY_MASKED_LENGTH) return
      note(masked, real)
      // A redirect to a system's own origin is compared without it.
      if (ORIGIN.test(real)) note(masked.replace(ORIGIN, ''), real.replace(ORIGIN, ''))
    },
    notes: () => (fitted.size > 0 ? { fitted: Object.fromEntries(fitted) } : {}),
  }
}

/** The outlines of the first values among `real`, which holds them by token. Cookies, CSRF tokens and bytes have none. */
export function outlinesOf(real: Map<string, Value>, key: Buffer): ShapeNotes {
  const outlines: [string, string][] = []
  const hexKey = key.toString('hex')
  for (const [token, value] of real) {
    const [kind, text] = [tokenOf(token)?.kind, scalarText(value)]
    if (!kind || !text || kind === 'session' || kind === 'csrf' || kind === 'cookie') continue
    if (outlines.push([token, outlineOf(kind, text, hexKey)]) === MAX_OUTLINES) break
  }
  return outlines.length > 0 ? { outlines: Object.fromEntries(outlines) } : {}
}

/** A difference of two masked values, with how the real ones differed if the notes tell. */
export function withContrast(difference: Difference, notes: ShapeNotes[]): Difference {
  const [legacy, candidate] = [difference.legacy, difference.candidate].map((json) => {
    const token = scalarIn(json) ?? ''
    return tokenOf(token) && notes.find(({ outlines }) => outlines?.[token])?.outlines?.[token]
  })
  const contrast = legacy && candidate && difference.kind !== 'type' && contrastOfOutlines(legacy, candidate)
  return contrast ? { ...difference, contrast } : difference
}
