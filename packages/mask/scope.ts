import { canonicalNumber } from '../body/decimal.js'
import { JsonTokens, unquote } from '../body/formats/json.js'
import { MAX_DEPTH } from '../body/limits.js'
import type { Cursor } from '../model/paths/cursor.js'
import { type Kind, kindOfName, maskText } from './sensitive.js'

export type Setting = 'add' | 'exempt'

/** A place in a message, with what the names and settings on the way there say about it. */
export interface Scope {
  token(kind: Kind, value: string | Buffer, isNumber?: boolean): string
  settings: Cursor<Setting>
  /** Set where every value is masked, or none. */
  all?: Kind | 'exempt'
  depth: number
}

/** `named` is the kind that the key implies. The nearest setting wins, and a name counts unless a setting spoke. */
export function below(scope: Scope, key: string, named = kindOfName(key), index = 0): Scope {
  // Settings name an XML attribute without its namespace.
  const name = key.startsWith('@{') ? `@${key.slice(key.lastIndexOf('}') + 1)}` : key
  return moved(scope, scope.settings.child(name).occurrence(index), named)
}

/** An item of a list. A path may leave its index out, since XML does not tell a list from a single element. */
export function occurrence(scope: Scope, index: number): Scope {
  return moved(scope, scope.settings.occurrence(index), undefined)
}

/** Gives the scopes of names that may repeat, such as an element's children, as they come. */
export function repeatedBelow(scope: Scope): (name: string, named?: Kind) => Scope {
  const counts = new Map<string, number>()
  return (name, named) => {
    const index = counts.get(name) ?? 0
    counts.set(name, index + 1)
    return below(scope, name, named, index)
  }
}

function moved({ token, all, depth }: Scope, settings: Cursor<Setting>, named: Kind | undefined): Scope {
  const set = settings.here.includes('add') ? 'masked' : settings.here.length ? 'exempt' : undefined
  return { token, settings, all: set ?? all ?? named, depth: depth + 1 }
}

export function maskName(name: string, scope: Scope): string {
  return scope.all === 'exempt' ? name : maskText(name, scope.token)
}

export function maskString(value: string, scope: Scope): string {
  if (scope.all === 'exempt' || value === '') return value
  const json = scope.depth < MAX_DEPTH && /^\s*(?:\{\s*"|\[)/.test(value) ? maskJson(value, scope) : undefined
  return json ?? (scope.all ? scope.token(scope.all, value) : maskText(value, scope.token))
}

/** Masks a JSON text in place, so that layout, numbers and duplicate keys stay as they are. Undefined if it is not JSON. */
export function maskJson(text: string, root: Scope): string | undefined {
  try {
    JSON.parse(text)
  } catch {
    return undefined
  }
  const tokens = new JsonTokens(text)
  const open: { scope: Scope; index: number; isList: boolean }[] = []
  let member = root
  let masked = ''
  let copied = 0
  for (let token = tokens.next(); token; token = tokens.next()) {
    if (token === '}' || token === ']') {
      open.pop()
      continue
    }
    const parent = open.at(-1)
    const index = parent ? parent.index++ : 0
    const isKey = parent !== undefined && !parent.isList && index % 2 === 0
    const scope = parent?.isList ? occurrence(parent.scope, index) : member
    let replacement: string | undefined
    if (token === '{' || token === '[') open.push({ scope, index: 0, isList: token === '[' })
    else if (token[0] === '"') {
      const value = unquote(token)
      const safe = isKey ? maskName(value, parent.scope) : maskString(value, scope)
      if (isKey) member = below(parent.scope, value)
      if (safe !== value) replacement = safe
    } else if (token < 'f') replacement = maskNumber(token, scope)
    if (replacement === undefined) continue
    masked += text.slice(copied, tokens.end - token.length) + JSON.stringify(replacement)
    copied = tokens.end
  }
  return masked + text.slice(copied)
}

function maskNumber(text: string, scope: Scope): string | undefined {
  let kind = scope.all
  if (!kind && text.length >= 13) {
    maskText(text.replace(/\.0+$/, ''), (found) => {
      kind = found
      return ''
    })
  }
  return kind && kind !== 'exempt' ? scope.token(kind, canonicalNumber(text), true) : undefined
}
