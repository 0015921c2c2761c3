import type { Cursor } from '../../model/paths/cursor.js'
import type { Agrees } from '../format.js'
import { sticky, type TextPair } from '../text-pair.js'
import type { Value } from '../value.js'

// The grammar of RFC 8259.
const SPACE = '[ \\t\\n\\r]*'
const UNESCAPED = String.raw`[^"\\\x00-\x1f]*`
const STRING = String.raw`"${UNESCAPED}(?:\\(?:["\\/bfnrt]|u[\da-fA-F]{4})${UNESCAPED})*"`
/** What follows a number shows that it is whole. */
const NUMBER = String.raw`-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?(?=[,}\] \t\n\r])`
const SCALAR = `(?:${STRING}|${NUMBER}|true|false|null)`

/** One pattern takes a value of up to so many levels, each with so many members. A larger one is taken in parts. */
const LEVELS = 3
const MEMBERS = 40
/** Few objects are shorter than this. */
const RECORD_LENGTH = 80

function valuePattern(levels: number): string {
  if (levels === 0) return SCALAR
  const members = (name: string, close: string): string =>
    `${SPACE}(?:${name}${valuePattern(levels - 1)}${SPACE}(?:,${SPACE}(?!${close})|(?=${close}))){0,${MEMBERS}}${close}`
  return `(?:${SCALAR}|\\{${members(`${STRING}${SPACE}:${SPACE}`, '\\}')}|\\[${members('', '\\]')})`
}

const WHOLE_VALUE = sticky(valuePattern(LEVELS))
const ONE_SCALAR = sticky(SCALAR)
const NAME = sticky(STRING)
const [OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST, COLON, COMMA] = Array.from('{}[]:,', (mark) =>
  mark.charCodeAt(0),
)

/** See `BodyFormat.skim`. Only strings, numbers and literals may differ. `scalarOf` reads one. */
export function skimJson<T>(
  texts: TextPair,
  maxDepth: number,
  root: Cursor<T>,
  agrees: Agrees<T>,
  scalarOf: (token: string) => Value,
): boolean {
  /** A value that differs, or that is too large for one pattern. */
  function inParts(cursor: Cursor<T>, depth: number): boolean {
    if (depth + 1 + LEVELS > maxDepth) return false
    if (skipMark(texts, OPEN_OBJECT)) return skipMark(texts, CLOSE_OBJECT) || members(cursor, depth + 1)
    if (skipMark(texts, OPEN_LIST)) return skipMark(texts, CLOSE_LIST) || items(cursor, depth + 1)
    const { at, theirAt } = texts
    const ours = scalarAt(texts.ours, at)
    const theirs = scalarAt(texts.theirs, theirAt)
    if (!ours || !theirs || !agrees(scalarOf(ours), scalarOf(theirs), cursor)) return false
    texts.resume(at + ours.length, theirAt + theirs.length)
    return true
  }

  function members(cursor: Cursor<T>, depth: number): boolean {
    const names = new Set<Value>()
    do {
      const start = texts.at
      if (!texts.skip(NAME)) return false
      const name = scalarOf(texts.ours.slice(start, texts.at)) as string
      // Other paths reach the values of a duplicate key.
      if (names.has(name) || !skipMark(texts, COLON)) return false
      names.add(name)
      if (!skipValue(texts) && !inParts(cursor.child(name), depth)) return false
    } while (skipMark(texts, COMMA))
    return skipMark(texts, CLOSE_OBJECT)
  }

  function items(cursor: Cursor<T>, depth: number): boolean {
    let index = 0
    do {
      if (!skipValue(texts) && !inParts(cursor.child(index), depth)) return false
      index++
    } while (skipMark(texts, COMMA))
    return skipMark(texts, CLOSE_LIST)
  }

  skipSpace(texts)
  if (!inParts(root, 0)) return false
  skipSpace(texts)
  return texts.isDone()
}

/** Passes over a value that is equal. Trying one that holds a difference is wasted, so the likely ones are not tried. */
function skipValue(texts: TextPair): boolean {
  const { at, equal, ours } = texts
  const first = ours.charCodeAt(at)
  const mayHoldNext = first === OPEN_LIST || (first === OPEN_OBJECT && equal.length - at < RECORD_LENGTH)
  return !(mayHoldNext && equal.length < ours.length) && texts.skip(WHOLE_VALUE)
}

/** Passes over a punctuation mark and the space around it, if both sides have that here. */
function skipMark(texts: TextPair, mark: number | undefined): boolean {
  if (skipSpace(texts) !== mark) return false
  texts.at++
  skipSpace(texts)
  return true
}

/** Gives the code of the character after the space, or 0 if that differs. */
function skipSpace(texts: TextPair): number {
  for (; texts.at < texts.equal.length; texts.at++) {
    const code = texts.ours.charCodeAt(texts.at)
    if (code !== 0x20 && code !== 0x0a && code !== 0x0d && code !== 0x09) return code
  }
  return 0
}

function scalarAt(text: string, at: number): string | undefined {
  ONE_SCALAR.lastIndex = at
  return ONE_SCALAR.test(text) ? text.slice(at, ONE_SCALAR.lastIndex) : undefined
}
