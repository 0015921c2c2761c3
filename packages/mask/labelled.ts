import { fieldIn, firstEditionField } from './field.js'
import { kindByEnding } from './first-edition.js'
import { FULL_NAME, meaningOf, type Test } from './names.js'
import { siblingsOf } from './siblings.js'
import { PERSONAL_KINDS, type Tokenize } from './token.js'

// Masks values by their labels in text that has no structure, or lost it: a log line, a page, a truncated document.

/** A name and what joins it to a value: `name=`, `"name": "`, `Name: ` or `<name>`. */
const NAMED =
  /(?<![\w[\uac00-\ud7a3/-])([\w\uac00-\ud7a3-]{2,64})(?:\\?["']? {0,3}[:=] {0,3}(\\?["'])?|(?:(?<=<[\w:-]{2,99}) [^<>]{0,200})?(>)(?:<!\[CDATA\[)?)/g
/** A hidden input or a meta tag, as carries a CSRF token. */
const HTML_FIELD = /(\bname=["']([\w.-]{1,64})["'][^<>]{0,200}?\b(?:value|content)=["'])([^"'<>]+)/gi
const QUOTED_VALUE = { '"': /(?:[^"\\\n]|\\[^\n]){0,4096}/y, "'": /(?:[^'\n]|''){0,4096}/y }
const BARE_VALUE = /(?:(?:basic|bearer|digest) )?[^\s&;,"'<>{}[\]]*/iy
const ELEMENT_VALUE = /[^<\]]*/y
/** A name or an address has spaces, so it runs to the end of its line or cell, or to the next label. */
const SPACED_VALUE = /(?:(?! [\w-]{2,30}[:=])[^\r\n\t&;|"<>{}[\]]){0,200}/y
/** Words that are a label only with the word before them: `Account number`. */
const LABEL_END = /^(?:number|no|name|id|code|key|date|line)$/i
const PAIR =
  /((?:name|key)\\?["']? ?: ?\\?["']([\w. -]{1,64})\\?["'],\s{0,40}\\?["']?value\\?["']? ?: ?\\?["'])([^"'\\\n]+)/gi
const TAG = /<([a-z][\w:-]{0,30})((?:\s[^<>]{0,1000})?)>([^<]*)/gi
const NAMING_ATTRIBUTE = /\s(?:name|id|class|key|itemprop|autocomplete|data-[\w-]{1,20})=["']?([\w .[\]-]{1,100})/gi
const VALUE_ATTRIBUTE = /(\s(?:value|content)=)(?:"([^"]+)"|'([^']+)')/i
const MAX_LABEL_LENGTH = 40
const MAX_RESCANNED = 200

/** A text has no siblings to tell whose `name` it gives, so there the value must look like a person's. */
export function testOf(label: string): Test | undefined {
  const { test, needs } = meaningOf(label)
  return test ?? (needs === 'name' ? FULL_NAME : undefined)
}

export function maskNamed(text: string, token: Tokenize, isFirstEdition: boolean): string {
  let masked = ''
  let copied = 0
  NAMED.lastIndex = 0
  for (let found = NAMED.exec(text); found; found = NAMED.exec(text)) {
    const { 0: whole, 1: name = '', 2: quote, 3: tag, index } = found
    const isCode = /^(?:code|key|ticket)$/.test(name) && /[?&#]/.test(text[index - 1] ?? '')
    const before = LABEL_END.test(name) ? /[a-z]+ $/i.exec(text.slice(Math.max(0, index - 20), index))?.[0] : undefined
    const named = isFirstEdition ? firstEditionField(name).test : testOf((before ?? '') + name)
    const test: Test | undefined = isCode ? (value) => (isOneTimeCode(name, value) ? 'secret' : undefined) : named
    if (!test) continue
    const start = NAMED.lastIndex
    const read = (pattern: RegExp): string => {
      pattern.lastIndex = start
      return pattern.exec(text)?.[0] ?? ''
    }
    const spaced = isFirstEdition || tag || quote ? '' : read(SPACED_VALUE).trimEnd()
    const isSpaced = spaced !== '' && whole.includes(':') && [...PERSONAL_KINDS, 'phone'].includes(test(spaced) ?? '')
    const value = isSpaced
      ? spaced
      : read(tag ? ELEMENT_VALUE : quote ? QUOTED_VALUE[quote.at(-1) as '"' | "'"] : BARE_VALUE)
    const kind = value.trim() === '' ? undefined : test(value)
    // A value that stays may hold labels of its own.
    if (kind || isFirstEdition) NAMED.lastIndex = start + value.length
    else NAMED.lastIndex = Math.max(start, start + value.length - MAX_RESCANNED)
    if (!kind) continue
    masked += text.slice(copied, start) + (isFirstEdition ? token(kind, value) : maskLines(value, () => kind, token))
    copied = start + value.length
  }
  return masked + text.slice(copied)
}

export function maskInputs(text: string, token: Tokenize): string {
  return text.replace(HTML_FIELD, (found, before, name, value) => {
    const kind = kindByEnding(name)
    return kind ? before + token(kind, value) : found
  })
}

/** `"name": "smtp_password", "value": "…"` in a script or a broken document. */
export function maskPairs(text: string, token: Tokenize): string {
  return text.replace(PAIR, (_, before, label, value) => before + maskLines(value, testOf(label), token))
}

/** Masks the value or text of an element by its attributes, or by the label in the element before it. */
export function maskTags(text: string, token: Tokenize): string {
  let label: Test | undefined
  return text.replace(TAG, (whole, tag: string, attributes: string, content: string) => {
    const test = /^(?:th|dt|label|legend|button|h\d|script|style)$/i.test(tag)
      ? undefined
      : (testIn(attributes) ?? label)
    const shown = content.trim()
    const isInput = /^input$/i.test(tag)
    if (shown || isInput || /^tr$/i.test(tag)) {
      label = test ? undefined : testAfter(tag, shown)
    }
    if (!test) return whole
    const masked = attributes.replace(VALUE_ATTRIBUTE, (found, before, double, single) => {
      const quote = found.at(-1)
      return before + quote + maskLines(double ?? single, test, token) + quote
    })
    return `<${tag}${masked}>${isInput ? content : maskLines(content, test, token)}`
  })
}

/** The test for what follows a text in an element, if that text is a label. */
export function testAfter(tag: string, text: string): Test | undefined {
  const isLabel = text.length <= MAX_LABEL_LENGTH && (/^(?:th|dt|td|label)$/i.test(tag) || text.endsWith(':'))
  return isLabel && /^\p{L}\D*\d?\W*$/u.test(text) ? testOf(text) : undefined
}

function testIn(attributes: string): Test | undefined {
  NAMING_ATTRIBUTE.lastIndex = 0
  for (let found = NAMING_ATTRIBUTE.exec(attributes); found; found = NAMING_ATTRIBUTE.exec(attributes)) {
    const test = found[1]?.split(' ').map(testOf).find(Boolean)
    if (test) return test
  }
  return undefined
}

/** Masks the cells of a table by the names in its first line. */
export function maskColumns(text: string, token: Tokenize): string {
  const [header = ''] = text.split(/\r?\n/, 1)
  const separator = /[,;\t|]/.exec(header)?.[0] ?? ','
  const names = header.split(separator)
  const siblings = siblingsOf(() => names.map((name) => [name, undefined]))
  const tests = names.map((name) => fieldIn({}, name, siblings).test)
  if (!tests.some(Boolean)) return text
  let column = 0
  const pieces = new RegExp(`"([^"]*(?:""[^"]*)*)"|[^${separator}\n]+|[${separator}\n]`, 'g')
  const rows = text.slice(header.length).replace(pieces, (piece, quoted?: string) => {
    if (piece === '\n' || piece === separator) column = piece === '\n' ? 0 : column + 1
    else
      return quoted === undefined
        ? maskLines(piece, tests[column], token)
        : `"${maskLines(quoted, tests[column], token)}"`
    return piece
  })
  return header + rows
}

/** Text is compared by line, so a value keeps its line breaks and indentation. */
function maskLines(value: string, test: Test | undefined, token: Tokenize): string {
  const kind = test?.(value.trim())
  return kind ? value.replace(/\S(?:[^\n]*\S)?/g, (line) => token(kind, line)) : value
}

/** In a query, `code` may be a stock code or an OAuth grant, and `key` a sort key or an API key. Length tells. */
export function isOneTimeCode(name: string, value: string): boolean {
  return value.length >= 16 && /^(?:code|key|ticket)$/i.test(name)
}
