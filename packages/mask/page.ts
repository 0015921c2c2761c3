import { decodeHTML } from 'entities/decode'
import type { Content } from '../body/format.js'
import { pageTextOf } from '../body/formats/html.js'
import { editJson } from '../body/formats/json.js'
import { childNodesOf, collapsed, type PageElement, readPage } from '../body/html/page.js'
import { jsonInScript } from '../body/html/script.js'
import { namesPart, valueAttributeOf } from '../body/html/select.js'
import { MAX_DEPTH, TooLarge } from '../body/limits.js'
import { replaceTokens } from '../compare/pages/tokens.js'
import { entryOf } from '../runtime/maps.js'
import { meaningOf, type Test } from './names.js'
import { isNaming, PageLabels } from './page-labels.js'
import { type Piece, rewritten } from './page-source.js'
import type { Scope, Setting } from './scope.js'
import { holdsToken, type Kind, type Tokenize } from './token.js'

/** What stands as one word in a text, such as a user name, an account number or a key. */
const WORD = /[\p{L}\p{M}\p{N}_](?:[\p{L}\p{M}\p{N}_.@+/-]{0,500}[\p{L}\p{M}\p{N}_])?/gu
/** A shorter value would be found again by chance. */
const SHORTEST_RECURRING = 4
/** A name is looked for again only where people read, since a user called `admin` would otherwise spoil every link. */
const READ_ATTRIBUTES = /^(?:title|alt|placeholder|value|content|aria-label|data-.*)$/
/** In markup as differences have it: a text, or the value or name of an attribute, or the name of a tag. */
const MARKUP_PIECE = /(?<=^|>)[^<>]+|(?<==")[^"<>]+|(?<=[^=]" |<[^ <>]{1,100} )[^ <>="]+|(?<=<\/?)[^ <>/]+/g

/**
 * Masks a page by its document, so that two spellings of one page get the same tokens. Undefined if the body is to be
 * masked as text: it is no page, or it is past the limits and is compared as text too.
 */
export function maskPage(content: Content, scope: Scope): string | undefined {
  const text = pageTextOf(content)
  if (text === undefined || scope.all === 'masked') return undefined
  try {
    return new PageMasker(scope, content).mask(text)
  } catch (error) {
    const losesNothing = content.limits.depth === MAX_DEPTH && !scope.shared.selectors.some(([, set]) => set === 'add')
    if (error instanceof TooLarge && losesNothing) return undefined
    throw error
  }
}

/**
 * A text, the value of an attribute or a piece of markup out of a page, with the edits that masking made to that page.
 * What masking did not come across is hidden.
 */
export function withPageEdits(value: string, edits: Map<string, string>, token: Tokenize): string {
  const edited = (text: string, plain: string): string => {
    const real = collapsed(plain)
    const masked = real && (edits.get(real) ?? token('masked', real))
    return collapsed(masked) === real
      ? text
      : `${text.startsWith(' ') ? ' ' : ''}${masked}${text.endsWith(' ') ? ' ' : ''}`
  }
  if (edits.has(collapsed(value))) return edited(value, value)
  return value.replace(MARKUP_PIECE, (piece) => edited(piece, decodeHTML(piece)))
}

class PageMasker {
  /** Each piece, and whether it is searched for the values that were masked elsewhere in the page. */
  private readonly pieces: (Piece & { recurs: 'all' | 'secrets' | 'none' })[] = []
  /** The words that were masked, in lower case. */
  private readonly known = new Map<string, Kind>()
  private readonly names = new Map<string, string>()
  private readonly scopes = new Map<string, Scope>()
  private readonly labels = new PageLabels()

  constructor(
    private readonly scope: Scope,
    private readonly content: Content,
  ) {}

  mask(text: string): string {
    this.element(readPage(text, this.content.limits, true), this.scope.all)
    for (const piece of this.pieces) {
      if (piece.recurs !== 'none' && this.known.size > 0) piece.masked = this.withoutKnown(piece.masked, piece.recurs)
      this.record(piece.real, piece.masked)
    }
    const hide = (real: string): string =>
      this.scope.all || !real.trim() ? real : this.record(real, this.scope.token('masked', real))
    return rewritten(text, this.pieces, { name: this.name, hide })
  }

  private element(element: PageElement, inherited: Scope['all']): void {
    const matching = this.scope.shared.selectors.filter(([selector]) => selector.matches(element))
    const { tag, attributes, elements, node } = element
    /** The nearest setting wins, and of two `add` does. */
    const scopeOf = (attribute: string | undefined, outer: Scope['all']): Scope => {
      const named = matching.filter(([selector]) => namesPart(selector, element, attribute))
      const set = named.flatMap(([{ inner }, setting]) => (inner === '$' ? setting : []))
      const all = set.includes('add') ? 'masked' : set.length > 0 ? 'exempt' : outer
      const paths = named.flatMap(([{ inner }, setting]): [string, Setting][] =>
        inner === '$' ? [] : [[inner, setting]],
      )
      return entryOf(this.scopes, `${all} ${paths}`, () => this.scope.inPage(all, paths, this.token))
    }
    const own = scopeOf(undefined, inherited)
    const test = this.labels.enter(element)
    this.name(tag)

    for (const [name, real] of attributes) {
      this.name(name)
      // Selectors and the names of tokens must still be found in what is kept.
      const scope = scopeOf(name, isNaming(name) && own.all === 'masked' ? undefined : own.all)
      const token = (found: string, kind: string): string => this.token(kind === 'session' ? kind : 'csrf', found)
      const value = scope.all === 'exempt' ? real : replaceTokens(tag, attributes, name, token)
      const byName =
        name === valueAttributeOf(tag) ? test : name.startsWith('data-') ? meaningOf(name.slice(5)).test : undefined
      const masked = this.masked(value, scope, byName)
      const recurs = scope.all || isNaming(name) ? 'none' : READ_ATTRIBUTES.test(name) ? 'all' : 'secrets'
      this.pieces.push({ element, attribute: name, real, masked, recurs })
    }

    if (tag === 'script' || tag === 'style' || 'data' in node) {
      const [real = ''] = element.texts
      const data = jsonInScript(element, this.content.limits)
      const masked = data ? data.code + editJson(data.json, own) : this.masked(real, own)
      const text = 'data' in node ? node : childNodesOf(element).find((child) => 'value' in child)
      if (text) this.pieces.push({ element, node: text, real, masked, recurs: own.all ? 'none' : 'secrets' })
      for (const child of elements) this.element(child, own.all)
      return
    }
    let next = 0
    for (const child of childNodesOf(element)) {
      if (child === elements[next]?.node) this.element(elements[next++] as PageElement, own.all)
      else if ('attrs' in child) {
        // The tag that declares the charset is not in the tree, and must still read as one.
        for (const { name, value } of child.attrs) {
          const masked = this.scope.byLook().text(value)
          this.pieces.push({
            element: { ...element, node: child },
            attribute: name,
            real: value,
            masked,
            recurs: 'none',
          })
        }
      } else if ('value' in child) {
        const real = element.keepsSpace ? child.value : collapsed(child.value)
        const masked = real && this.masked(real, own, this.labels.testFor(element, real))
        this.pieces.push({ element, node: child, real, masked, recurs: own.all ? 'none' : 'all' })
      }
    }
  }

  private masked(value: string, scope: Scope, test?: Test): string {
    const kind = scope.all || value.trim() === '' ? undefined : test?.(value.trim())
    return kind ? this.token(kind, value) : scope.text(value)
  }

  /** Makes a token, and keeps its value in mind: for the rest of the page, and for differences in JSON. */
  private readonly token: Tokenize = (kind, value, isNumber) => {
    if (typeof value === 'string' && !holdsToken(value)) {
      if (kind === 'masked') this.scope.shared.memory?.set(value, kind)
      const words = value.match(WORD) ?? []
      const recurs =
        kind === 'name' ? words.length <= 5 : words.length === 1 && kind !== 'masked' && /\d|.{16}/.test(value)
      for (const word of recurs ? words : []) {
        if (word.length >= SHORTEST_RECURRING || (kind === 'name' && /^\p{Lu}\p{L}{2}|^\p{Lo}{2}/u.test(word)))
          this.known.set(word.toLowerCase(), kind)
      }
    }
    return this.scope.token(kind, value, isNumber)
  }

  private withoutKnown(text: string, recurs: 'all' | 'secrets'): string {
    return text.replace(WORD, (word, at: number) => {
      const kind = this.known.get(word.toLowerCase())
      const isInToken = text[at - 1] === '[' && holdsToken(text.slice(at - 1, at + 30))
      if (!kind || isInToken || (recurs === 'secrets' && !/^(?:secret|session|csrf)$/.test(kind))) return word
      this.scope.shared.memory?.set(word, kind)
      return this.scope.token(kind, word)
    })
  }

  private readonly name = (real: string): string =>
    entryOf(this.names, real, () => this.record(real, this.scope.name(real)))

  private record(real: string, masked: string): string {
    const edits = this.scope.shared.pageEdits
    if (edits && (masked !== real || !edits.has(collapsed(real)))) edits.set(collapsed(real), masked)
    return masked
  }
}
