import { unlessThrown } from '../../runtime/unless-thrown.js'
import type { BodyFormat, Editor, Members } from '../format.js'
import { checkDepth, FULL_LIMITS, type Limits } from '../limits.js'
import { TextPair } from '../text-pair.js'
import { addOccurrence, type Fields, newFields, numberOf, type Value } from '../value.js'
import { skimJson } from './json-skim.js'

export const json: BodyFormat = {
  types: /[/+]json$/,
  sniffed: true,
  ignoresBom: true,
  read: ({ text, limits }) => parseJson(text() ?? '', limits),
  skim: (ours, theirs, root, agrees) =>
    skimJson(new TextPair(ours.text(), theirs.text()), ours.limits.depth, root, agrees, scalarOf),
  print: ({ text }, editor) => editJson(text() ?? '', editor),
}

/** The value of a JSON text, with exact numbers and every one of its duplicate keys; undefined if it is not JSON. */
export function parseJson(text: string, limits = FULL_LIMITS): Value | undefined {
  let value: Value
  try {
    value = JSON.parse(text) as Value
  } catch {
    return undefined
  }
  const { members, longNumbers } = survey(text, limits)
  return longNumbers || members !== countMembers(value) ? parseExactly(text) : value
}

/** Counts the members that a valid text spells out, and looks for numbers that `JSON.parse` might round. */
function survey(text: string, limits: Limits): { members: number; longNumbers: boolean } {
  let members = 0
  let longNumbers = false
  let depth = 0
  let digits = 0
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i)
    if (code >= 0x2e && code <= 0x39) {
      if (++digits > 15) longNumbers = true
      continue
    }
    if (code === 0x22) i = stringEnd(text, i) - 1
    else if (code === 0x3a) members++
    else if ((code | 0x20) === 0x7b) checkDepth(++depth, limits)
    else if ((code | 0x20) === 0x7d) depth--
    else if ((code | 0x20) === 0x65 && digits > 0) longNumbers = true
    digits = 0
  }
  return { members, longNumbers }
}

function stringEnd(text: string, start: number): number {
  let quote = start
  let escapes: number
  do {
    quote = text.indexOf('"', quote + 1)
    escapes = 0
    while (text.charCodeAt(quote - escapes - 1) === 0x5c) escapes++
  } while (escapes % 2)
  return quote + 1
}

function countMembers(value: Value): number {
  if (typeof value !== 'object' || value === null) return 0
  let count = 0
  if (Array.isArray(value)) for (const item of value) count += countMembers(item)
  else for (const name in value) count += 1 + countMembers((value as Fields)[name] as Value)
  return count
}

/** Hands out the strings, numbers, literals and brackets of a valid JSON text, one a call. */
class JsonTokens {
  /** Where the last token ended. */
  end = 0

  constructor(private readonly text: string) {}

  next(): string {
    const { text } = this
    let start = this.end
    while (isSeparator(text.charCodeAt(start))) start++
    const first = text.charCodeAt(start)
    let end = first === 0x22 ? stringEnd(text, start) : start + 1
    if (first !== 0x22 && !isBracket(first)) {
      while (end < text.length && !isSeparator(text.charCodeAt(end)) && !isBracket(text.charCodeAt(end))) end++
    }
    this.end = end
    return text.slice(start, end)
  }
}

function isSeparator(code: number): boolean {
  return code <= 0x20 || code === 0x2c || code === 0x3a
}

function isBracket(code: number): boolean {
  return (code | 0x20) === 0x7b || (code | 0x20) === 0x7d
}

/** The text that a string token stands for. */
function unquote(token: string): string {
  return token.includes('\\') ? (JSON.parse(token) as string) : token.slice(1, -1)
}

function scalarOf(token: string): Value {
  if (token[0] === '"') return unquote(token)
  return token >= 'f' ? (JSON.parse(token) as Value) : numberOf(token)
}

function parseExactly(text: string): Value {
  const tokens = new JsonTokens(text)
  function read(token: string): Value {
    if (token === '[') {
      const items: Value[] = []
      for (let next = tokens.next(); next !== ']'; next = tokens.next()) items.push(read(next))
      return items
    }
    if (token !== '{') return scalarOf(token)
    const fields = newFields()
    for (let next = tokens.next(); next !== '}'; next = tokens.next()) {
      const name = unquote(next)
      const value = read(tokens.next())
      if (name in fields) addOccurrence(fields, name, value)
      else fields[name] = value
    }
    return fields
  }
  return read(tokens.next())
}

/** Edits a JSON text in place, so that layout, numbers and duplicate keys stay as they are. Undefined if it is not JSON. */
export function editJson(text: string, root: Editor): string | undefined {
  /** The parsed value of the member that comes next. */
  let parsed: unknown = unlessThrown(() => JSON.parse(text))
  if (parsed === undefined) return undefined
  const tokens = new JsonTokens(text)
  const open: { editor: Editor; index: number; isList: boolean; value: Record<string, unknown> }[] = []
  let member = root
  let edited = ''
  let copied = 0
  for (let token = tokens.next(); token; token = tokens.next()) {
    if (token === '}' || token === ']') {
      open.pop()
      continue
    }
    const parent = open.at(-1)
    const index = parent ? parent.index++ : 0
    const isKey = parent !== undefined && !parent.isList && index % 2 === 0
    const editor = parent?.isList ? parent.editor.item(index) : member
    let replacement: string | undefined
    if (token === '{' || token === '[') {
      // Of duplicate keys only the last was parsed, and its value may be of any type.
      const value = Object(parent?.isList ? parent.value[index] : parsed)
      const isList = token === '['
      // A list of pairs, such as `[["accept", "*/*"]]`, gives each value a name.
      const isPair = isList && parent?.isList && value.length === 2
      const members: Members = () => (isPair ? [['name', value[0]]] : Object.entries(value))
      open.push({ editor: isList && !isPair ? editor : editor.among(members), index: 0, isList, value })
    } else if (token[0] === '"') {
      const value = unquote(token)
      const result = isKey ? parent.editor.name(value) : editor.text(value)
      if (isKey) {
        member = parent.editor.member(value)
        parsed = parent.value[value]
      }
      if (result !== value) replacement = result
    } else if (token < 'f') replacement = editor.number(token)
    if (replacement === undefined) continue
    edited += text.slice(copied, tokens.end - token.length) + JSON.stringify(replacement)
    copied = tokens.end
  }
  return edited + text.slice(copied)
}
