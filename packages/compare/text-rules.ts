import { RE2JS } from 're2js'
import type { Rule } from '../model/settings/rule.js'
import { entryOf } from '../runtime/maps.js'
import type { MaskedValues } from './context.js'
import { type Ruling, type ShapeClause, shapesAgree, shapeUnder } from './policy.js'
import { HTTP_DATE_SOURCE, TIME_SOURCE, UUID_SOURCE } from './shape.js'

// In text, a rule frees only the spans that it describes. All that stands around them is compared.

export type Span = [from: number, to: number]

/** What a wildcard may stand for: the characters of one word. */
const WORD_CHARACTER = String.raw`[^\s<>"',;&|]`
/** An escape, a quotation, a character class or a dot. */
const ATOM = /\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]|\./gs
const REST_OF_LINE = /^\^?\.[*+]\??|(?<!\\)\.[*+]\??\$?$/g
const MIXED_TEXT = 'a Z 1 <>",.;'
/** A pattern that finds something here would free amounts and words wherever they stand. */
const PLAIN_TEXT = '7 -1234567890.12 9,876.54 xqzjxqzj XQZJXQZJ'

const SEARCHES: Partial<Record<Rule['as'], RegExp>> = {
  uuid: new RegExp(String.raw`\b${UUID_SOURCE}\b`, 'g'),
  timestamp: new RegExp(String.raw`\b${TIME_SOURCE}|${HTTP_DATE_SOURCE}`, 'g'),
  jwt: /(?<![\w-])eyJ[\w-]+\.eyJ[\w-]+\.[\w-]*/g,
}

const finders = new WeakMap<ShapeClause, (text: string) => Span[]>()

/** Judges two unequal texts by the spans that `clauses` describe. Undefined if what differs is none of their business. */
export function rulingOnText(
  legacy: string,
  candidate: string,
  clauses: ShapeClause[],
  lagMs: number,
  masked?: MaskedValues,
): Ruling | undefined {
  const [ours, theirs] = [legacy, candidate].map((text) => piecesOf(text, clauses, masked)) as [Piece[], Piece[]]
  const inStep = ours.length === theirs.length && ours.every(({ before }, i) => before === (theirs[i] as Piece).before)
  if (!inStep) {
    const countIn = (pieces: Piece[], clause: ShapeClause): number => pieces.filter(({ by }) => by === clause).length
    const broken = clauses.find((clause) => countIn(ours, clause) !== countIn(theirs, clause))
    return broken && { is: 'shape', rule: broken.rule }
  }
  let ruling: Ruling = { is: 'agree' }
  for (const [i, piece] of ours.entries()) {
    const other = theirs[i] as Piece
    if (piece.span === other.span) continue
    const { by } = piece
    if (by && by === other.by && by.rule.as === 'pattern') continue
    const agrees = (clause: ShapeClause): boolean | undefined => {
      const [a, b] = [shapeUnder(clause, piece.span, masked), shapeUnder(clause, other.span, masked)]
      if (typeof a === 'object' && typeof b === 'object') return shapesAgree(clause, a, b, lagMs)
      // A pattern may describe a masked value together with what stands around it, which cannot be tried any more.
      return a === 'unknown' || b === 'unknown' || (!by && !other.by && clause.rule.as === 'pattern')
        ? undefined
        : false
    }
    const answers = (by ? [by] : clauses).map(agrees)
    if (answers.includes(true)) continue
    if (!answers.includes(undefined)) return by && { is: 'value', rule: by.rule }
    ruling = { is: 'unknown' }
  }
  return ruling
}

/**
 * The candidate's text, with legacy's span wherever the rules of its line let the two differ. The spans of a rule are
 * paired in their order, so none are if the two sides do not have as many.
 */
export function withLegacySpans(
  legacy: string,
  candidate: string,
  clausesAt: (line: number) => ShapeClause[],
  lagMs: number,
  masked?: MaskedValues,
): string {
  const [ours = [], theirs = []] = [legacy, candidate].map((text) =>
    text.split('\n').map((line, i) => piecesOf(line, clausesAt(i))),
  )
  const [ourPieces, theirPieces] = [ours.flat(), theirs.flat()]
  for (const clause of new Set(ourPieces.flatMap(({ by }) => by ?? []))) {
    const [a = [], b = []] = [ourPieces, theirPieces].map((pieces) => pieces.filter(({ by }) => by === clause))
    for (const [i, piece] of a.length === b.length ? b.entries() : []) {
      const { span } = a[i] as Piece
      if (rulingOnText(span, piece.span, [clause], lagMs, masked)?.is === 'agree') piece.span = span
    }
  }
  return theirs.map((pieces) => pieces.map(({ before, span }) => before + span).join('')).join('\n')
}

/** A span, with the text that leads up to it. A span that no rule found is a masked value, or the text's empty end. */
interface Piece {
  before: string
  span: string
  by?: ShapeClause
}

function piecesOf(text: string, clauses: ShapeClause[], masked?: MaskedValues): Piece[] {
  const found: { at: Span; by?: ShapeClause }[] = [
    ...clauses.flatMap((by) => finderOf(by)(text).map((at) => ({ at, by }))),
    ...(masked?.spansIn(text).map((at) => ({ at })) ?? []),
  ]
  const pieces: Piece[] = []
  let end = 0
  for (const { at, by } of found.sort((a, b) => a.at[0] - b.at[0] || b.at[1] - a.at[1])) {
    if (at[0] < end) continue
    pieces.push({ before: text.slice(end, at[0]), span: text.slice(...at), by })
    end = at[1]
  }
  return [...pieces, { before: text.slice(end), span: '' }]
}

function finderOf(clause: ShapeClause): (text: string) => Span[] {
  const { rule } = clause
  return entryOf(finders, clause, () => (rule.as === 'pattern' ? patternFinder(rule.pattern) : shapeFinder(clause)))
}

function shapeFinder({ rule, read }: ShapeClause): (text: string) => Span[] {
  const search = SEARCHES[rule.as]
  return (text) => {
    if (read(text)) return [[0, text.length]]
    const found = search ? [...text.matchAll(search)].filter(([span]) => read(span)) : []
    return found.map(({ 0: span, index }) => [index, index + span.length])
  }
}

function patternFinder(source: string): (text: string) => Span[] {
  const inner = source.replace(REST_OF_LINE, '.*')
  const narrowed = inner.replace(ATOM, (atom, index: number) =>
    /[*+{|)]/.test(inner.charAt(index + atom.length)) && isWildcard(atom) ? WORD_CHARACTER : atom,
  )
  const pattern = RE2JS.compile(narrowed, RE2JS.LONGEST_MATCH)
  const search = (text: string): Span[] => {
    const spans: Span[] = []
    for (const matcher = pattern.matcher(text); matcher.find(); ) {
      if (matcher.end() > matcher.start()) spans.push([matcher.start(), matcher.end()])
    }
    return spans
  }
  return search(PLAIN_TEXT).length === 0 ? search : (text) => (pattern.testExact(text) ? [[0, text.length]] : [])
}

/** `.` is one, and so is a class that leaves out next to nothing, such as `[\s\S]` or `[^\n]`. */
function isWildcard(atom: string): boolean {
  return atom === '.' || (atom.startsWith('[') && RE2JS.compile(`${atom}+`).testExact(MIXED_TEXT))
}
