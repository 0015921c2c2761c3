import { editJson } from '../body/formats/json.js'
import { parsePath, stepText } from '../model/paths/path.js'
import { isSelector, splitSelector } from '../model/paths/selector.js'
import type { Difference } from '../model/verdicts/difference.js'
import { contrastOf } from './contrast.js'
import { maskHeader } from './headers.js'
import { withPageEdits } from './page.js'
import type { Scope } from './scope.js'
import { UNREAD } from './siblings.js'
import { holdsToken, type Tokenize, tokenOf, tokensIn } from './token.js'

/** The most characters of a value that a difference keeps. The whole of it is in the kept body. */
const MAX_VALUE_LENGTH = 4096
const LEAD_LENGTH = 200
const MAX_PATH_LENGTH = 1000

/** `root` is the scope of `$`. A path is masked whatever the settings exempt, since it names a finding. */
export function maskPath(path: string, root: Scope): string {
  const whole = isSelector(path) ? maskSelector(path, root) : maskSteps(path, root)
  return whole.length > MAX_PATH_LENGTH ? whole.slice(0, MAX_PATH_LENGTH) + root.token('masked', whole) : whole
}

function maskSelector(at: string, root: Scope): string {
  const { css, attribute, inner } = splitSelector(at)
  const names = css.replace(/[\p{L}\d_-]+/gu, (name) => root.name(name))
  const isInJson = inner !== '$' || at.endsWith(' $')
  return `${names}${attribute ? ` @${root.name(attribute)}` : ''}${isInJson ? ` ${maskSteps(inner, root)}` : ''}`
}

function maskSteps(path: string, root: Scope): string {
  const { steps, rest } = parsePath(path)
  const masked = steps.map(({ select, index, deep }) => {
    const step =
      select === null ? (index ? '[*]' : '.*') : stepText(typeof select === 'string' ? root.name(select) : select)
    return deep ? `..${step.replace(/^\./, '')}` : step
  })
  return `$${masked.join('')}${root.name(rest)}`
}

/** `siblings` is the object that holds the value at `path`. */
export function scopeAt(path: string, root: Scope, siblings?: object): Scope {
  const { steps } = parsePath(path)
  return steps.reduce((scope, { select }, i) => {
    if (typeof select !== 'string') return scope.item(select ?? -1)
    return (siblings && i === steps.length - 1 ? scope.among(() => Object.entries(siblings)) : scope).member(select)
  }, root)
}

/** Gives a piece of one side's body text, masked as it is in the kept body. */
export type Excerpt = (text: string) => string

export function maskDifference(difference: Difference, root: Scope, excerpts: [Excerpt, Excerpt]): Difference {
  const { at, place, legacy, candidate, suggestion } = difference
  const safe = { ...difference, at: maskPath(at, root), place: maskPath(place, root) }
  const {
    legacy: ours,
    candidate: theirs,
    contrast,
  } = contrasted(
    difference,
    legacy && maskValue(legacy, difference, root, excerpts[0]),
    candidate && maskValue(candidate, difference, root, excerpts[1]),
    root.token,
  )
  if (contrast) safe.contrast = contrast
  const shared = sharedLength(ours ?? '', theirs ?? '')
  // A minified page is one line, which may differ far from its start.
  const from = shared > MAX_VALUE_LENGTH - LEAD_LENGTH ? shared - LEAD_LENGTH : 0
  if (ours !== undefined) safe.legacy = clipped(ours, from, root)
  if (theirs !== undefined) safe.candidate = clipped(theirs, from, root)
  if (suggestion) safe.suggestion = { ...suggestion, at: maskPath(suggestion.at, root) }
  // A rule at a masked path would match nothing.
  if (safe.suggestion?.at !== suggestion?.at) delete safe.suggestion
  return safe
}

/** The masked values of a difference, and how the real ones differ if the masked ones cannot show that. */
export function contrasted(
  real: Difference,
  legacy: string | undefined,
  candidate: string | undefined,
  token: Tokenize,
): Pick<Difference, 'legacy' | 'candidate' | 'contrast'> {
  const hashesIn = (json = ''): string => String(tokensIn(json).map(({ hash }) => hash))
  const [ours, theirs] = [scalarIn(real.legacy), scalarIn(real.candidate)]
  const areReal = ours !== undefined && theirs !== undefined && ours !== theirs && !holdsToken(ours + theirs)
  if (!areReal || hashesIn(legacy) === hashesIn(candidate)) return { legacy, candidate }
  const { text: contrast, isClose } = contrastOf(ours, theirs)
  const kind = (tokenOf(scalarIn(legacy) ?? '') ?? tokenOf(scalarIn(candidate) ?? ''))?.kind
  // A value that escaped masking would give away one that is nearly the same.
  const hidden = (json = '', value = ''): string =>
    isClose && kind && !holdsToken(json) ? JSON.stringify(token(kind, value, json[0] !== '"')) : json
  return { legacy: hidden(legacy, ours), candidate: hidden(candidate, theirs), contrast }
}

/** The string or number that a JSON text holds. */
export function scalarIn(json = ''): string | undefined {
  return json.startsWith('"') ? JSON.parse(json) : /^-?\d/.test(json) ? json : undefined
}

function maskValue(json: string, { at, kind }: Difference, root: Scope, excerpt: Excerpt): string {
  if (kind === 'status' || kind === 'bytes') return json
  if (kind === 'text') return JSON.stringify(excerpt(JSON.parse(json)))
  if (isSelector(at)) return maskPageValue(json, at, root)
  const [part, header, ...inside] = parsePath(at).steps.map(({ select }) => select)
  const scope = scopeAt(at, root)
  if (part === 'headers' && header === 'set-cookie' && scope.all !== 'exempt') {
    const isValue = inside.at(-1) === 'value' && inside.length > 1
    const masked = isValue
      ? JSON.stringify(root.token('cookie', JSON.parse(json)))
      : json.replace(/(?<="value":)"(?:[^"\\]|\\.)*"/g, (value) => `"${root.token('cookie', JSON.parse(value))}"`)
    return editJson(masked, scope.byLook()) as string
  }
  if (part === 'headers' && typeof header === 'string') {
    const mask = (value: string): string => maskHeader(header, value, scope, root.member('query'))
    const value = JSON.parse(json) as string | string[]
    return JSON.stringify(Array.isArray(value) ? value.map(mask) : mask(value))
  }
  return editJson(json, scope) ?? JSON.stringify(root.token('masked', json))
}

/** A value in a page cannot be masked alone, so it gets the edits that the page got. */
function maskPageValue(json: string, at: string, root: Scope): string {
  const { pageEdits = new Map(), siblings } = root.shared
  const { all } = root.member('body')
  const hidden = (): string => JSON.stringify(root.token('masked', json))
  if (siblings === UNREAD || all === 'masked') return hidden()
  const { inner } = splitSelector(at)
  if (inner !== '$' || at.endsWith(' $'))
    return editJson(json, scopeAt(inner, root.inPage(all, [], root.token))) ?? hidden()
  const value = JSON.parse(json) as string | string[]
  const mask = (text: string): string => withPageEdits(text, pageEdits, root.token)
  return JSON.stringify(Array.isArray(value) ? value.map(mask) : mask(value))
}

/** How many characters two texts start with alike. */
export function sharedLength(one: string, other: string): number {
  let shared = 0
  while (shared < one.length && one[shared] === other[shared]) shared++
  return shared
}

function clipped(json: string, from: number, root: Scope): string {
  if (from === 0 && json.length <= MAX_VALUE_LENGTH) return json
  const kept = json.slice(from || (json[0] === '"' ? 1 : 0), from + MAX_VALUE_LENGTH)
  return JSON.stringify(`${from ? '…' : ''}${kept}… ${root.token('masked', json)}`)
}
