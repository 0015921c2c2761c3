import { XmlElement, XmlText } from '@rgrove/parse-xml'
import { MAX_DEPTH } from '../limits.js'
import { sticky } from '../text-pair.js'
import { newFields } from '../value.js'

// The part of XML 1.0 that nearly all APIs use: no document type, no processing instruction, and no character past
// U+FFFF in a name. What the scanner accepts is well-formed. What it gives up on is left to the full parser.

export const SPACE = '[ \\t\\n\\r]'
const NAME_START = String.raw`:A-Z_a-z\xc0-\xd6\xd8-\xf6\xf8-\u02ff\u0370-\u037d\u037f-\u1fff\u2070-\u218f\u2c00-\u2fef\u3001-\ud7ff\uf900-\ufdcf\ufdf0-\ufffd`
export const NAME = String.raw`[${NAME_START}][${NAME_START}\d.\xb7\u0300-\u036f-]*`
/** A decoded text has no lone surrogate, so these are all the characters that XML forbids. */
export const FORBIDDEN = String.raw`\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff`
export const EQUALS = `${SPACE}*=${SPACE}*`
const COMMENT = `<!--[^-${FORBIDDEN}]*(?:-[^-${FORBIDDEN}]+)*-->`
const MISC = `${SPACE}*(?:${COMMENT}${SPACE}*)*`
const setting = (name: string, value: string): string => `${SPACE}+${name}${EQUALS}(?:"${value}"|'${value}')`
const DECLARATION = String.raw`<\?xml${setting('version', '1\\.\\d+')}(?:${setting('encoding', '[A-Za-z][\\w.-]*')})?(?:${setting('standalone', '(?:yes|no)')})?${SPACE}*\?>`

export const PROLOG = sticky(`(?:${DECLARATION})?${MISC}`)
export const EPILOG = sticky(MISC)
const ONE_NAME = sticky(NAME)
const ATTRIBUTE = sticky(`${SPACE}+(${NAME})${EQUALS}(?:"([^"<${FORBIDDEN}]*)"|'([^'<${FORBIDDEN}]*)')`)
const BLANK = sticky(`${SPACE}*`)
/** Text that stands for itself, and text that may not. */
const PLAIN_TEXT = sticky(String.raw`[^<&\]\r${FORBIDDEN}]*`)
const ANY_TEXT = sticky(`[^<${FORBIDDEN}]+`)
const CDATA = sticky(String.raw`<!\[CDATA\[[^${FORBIDDEN}]*?\]\]>`)
const ONE_COMMENT = sticky(COMMENT)

const REFERENCE = /&(?:(amp|lt|gt|quot|apos);|#(\d+|x[\da-fA-F]+);)?/g
const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" }
const NO_CHARACTER = new RegExp(String.raw`[${FORBIDDEN}\p{Cs}]`, 'u')
const NO_ATTRIBUTES = Object.freeze(newFields<Record<string, string>>())
const [OPEN, SLASH, CLOSE, BANG] = [0x3c, 0x2f, 0x3e, 0x21]

/** The root of a document, as the full parser would give it. Undefined if the scanner gives up. */
export function scanRoot(text: string): XmlElement | undefined {
  const scanner = new XmlScanner(text, 0)
  const root = scanner.skip(PROLOG) ? scanner.element(1) : undefined
  return scanner.skip(EPILOG) && scanner.at === text.length ? root : undefined
}

/** Each method reads what stands at `at`, and moves past it. It gives undefined or false if it gives up. */
export class XmlScanner {
  /** Whether the last start tag was its own end tag, as `<a/>` is. */
  wasEmpty = false

  constructor(
    private readonly text: string,
    public at: number,
  ) {}

  element(depth: number): XmlElement | undefined {
    const element = depth <= MAX_DEPTH ? this.startTag() : undefined
    if (!element || this.wasEmpty) return element
    for (;;) {
      const text = this.characters()
      if (text === undefined) return undefined
      if (text) element.children.push(new XmlText(text))
      if (this.endTag(element.name)) return element
      const child = this.element(depth + 1)
      if (!child) return undefined
      element.children.push(child)
    }
  }

  /** Gives an element that has no children yet. */
  startTag(): XmlElement | undefined {
    const { text } = this
    const name = text.charCodeAt(this.at++) === OPEN ? this.take(ONE_NAME) : undefined
    const attributes = text.charCodeAt(this.at) === CLOSE ? NO_ATTRIBUTES : this.attributes()
    this.wasEmpty = text.charCodeAt(this.at) === SLASH
    if (this.wasEmpty) this.at++
    return name && attributes && text.charCodeAt(this.at++) === CLOSE ? new XmlElement(name, attributes) : undefined
  }

  /** It does not move unless the end tag of `name` stands here. */
  endTag(name: string): boolean {
    const { text, at } = this
    if (text.charCodeAt(at + 1) !== SLASH || text.charCodeAt(at) !== OPEN || !text.startsWith(name, at + 2))
      return false
    this.at += 2 + name.length
    if (text.charCodeAt(this.at) !== CLOSE) this.skip(BLANK)
    if (text.charCodeAt(this.at++) === CLOSE) return true
    this.at = at
    return false
  }

  /** The text up to the next tag, with its references and CDATA sections, and without its comments. */
  characters(): string | undefined {
    const start = this.at
    const plain = this.isAtTag() ? '' : this.take(PLAIN_TEXT)
    if (this.isAtTag()) return plain
    this.at = start
    let characters = ''
    while (!this.isAtTag()) {
      const piece = this.piece()
      if (piece === undefined) return undefined
      characters += piece
    }
    return characters
  }

  skip(pattern: RegExp): boolean {
    pattern.lastIndex = this.at
    if (!pattern.test(this.text)) return false
    this.at = pattern.lastIndex
    return true
  }

  private take(pattern: RegExp): string | undefined {
    const start = this.at
    return this.skip(pattern) ? this.text.slice(start, this.at) : undefined
  }

  private isAtTag(): boolean {
    return this.text.charCodeAt(this.at) === OPEN && this.text.charCodeAt(this.at + 1) !== BANG
  }

  private piece(): string | undefined {
    if (this.skip(ONE_COMMENT)) return ''
    const section = this.take(CDATA)
    if (section) return section.slice('<![CDATA['.length, -']]>'.length).replace(/\r\n?/g, '\n')
    const text = this.take(ANY_TEXT)
    return text === undefined || text.includes(']]>') ? undefined : unescaped(text.replace(/\r\n?/g, '\n'))
  }

  private attributes(): Record<string, string> | undefined {
    const attributes = newFields<Record<string, string>>()
    for (;;) {
      ATTRIBUTE.lastIndex = this.at
      const found = ATTRIBUTE.exec(this.text)
      if (!found) break
      this.at = ATTRIBUTE.lastIndex
      const name = found[1] as string
      const value = unescaped((found[2] ?? (found[3] as string)).replace(/\r\n|[\t\n\r]/g, ' '))
      if (value === undefined || name in attributes) return undefined
      if (name === 'xml:space' && value !== 'default' && value !== 'preserve') return undefined
      attributes[name] = value
    }
    this.skip(BLANK)
    return attributes
  }
}

/** Undefined if an ampersand starts no reference, or one to what is no character of XML. */
function unescaped(text: string): string | undefined {
  if (!text.includes('&')) return text
  let isValid = true
  const result = text.replace(REFERENCE, (_, name?: string, number?: string) => {
    if (name) return ENTITIES[name] as string
    const code = Number(`0${number}`)
    const character = code <= 0x10ffff ? String.fromCodePoint(code) : '\0'
    if (NO_CHARACTER.test(character)) isValid = false
    return character
  })
  return isValid ? result : undefined
}
