import { XmlElement, type XmlNode, XmlProcessingInstruction, XmlText } from '@rgrove/parse-xml'
import { type Content, contentOf, isPlainField, MAX_PART_DEPTH } from '../body/content.js'
import { multipartParts, type Part } from '../body/formats/form.js'
import { isDeclaration, localName, xmlDocument } from '../body/formats/xml.js'
import { MAX_DEPTH, TooLarge } from '../body/limits.js'
import { mediaOf, textOf } from '../body/media.js'
import type { Observation } from '../model/traffic/exchange.js'
import { type HeaderList, headerValue } from '../model/traffic/headers.js'
import { maskHeaders } from './headers.js'
import { below, maskJson, maskName, maskString, repeatedBelow, type Scope } from './scope.js'
import { maskForm } from './url.js'

/** The body as masked text, or a token and a size if it is not text. */
export function maskBody(message: { headers: HeaderList; body: Buffer }, scope: Scope): string {
  try {
    return maskContent(contentOf(message), scope, 0)
  } catch (error) {
    if (error instanceof TooLarge) return binary(message.body, scope)
    throw error
  }
}

/**
 * A line cannot be masked alone, since the name that makes it secret may stand on another. So it is looked up in
 * the kept body, and hidden whole if masking moved the lines.
 */
export function excerptOf(observation: Observation, kept: string, scope: Scope): (line: string) => string {
  let lines: string[] | undefined
  let keptLines: string[] | undefined
  return (line) => {
    keptLines ??= kept.split('\n')
    if (keptLines.includes(line)) return line
    if (!lines) {
      const { bytes, media } = contentOf(observation)
      lines = textOf(bytes, media)?.split('\n') ?? []
    }
    return (lines.length === keptLines.length && keptLines[lines.indexOf(line)]) || scope.token('masked', line)
  }
}

export function isBinaryBody(kept: string): boolean {
  return /^\[binary:[a-z]+\] \d+ bytes$/.test(kept)
}

export function withUtf8(contentType: string): string {
  return `${contentType.replace(/; *charset=[^;]*/gi, '')}; charset=utf-8`
}

function binary(bytes: Buffer, scope: Scope): string {
  return `${scope.token('binary', bytes)} ${bytes.length} bytes`
}

function maskContent({ bytes, intact, media }: Content, scope: Scope, depth: number): string {
  if (bytes.length === 0) return ''
  if (!intact) return binary(bytes, scope)
  if (media.format === 'multipart') {
    const parts = depth < MAX_PART_DEPTH ? multipartParts(bytes, media.boundary) : undefined
    if (!parts) return binary(bytes, scope)
    const scopeOf = repeatedBelow(scope)
    const sections = parts.map((part) => `--${media.boundary}\r\n${maskPart(part, scopeOf(part.name), depth)}\r\n`)
    return `${sections.join('')}--${media.boundary}--\r\n`
  }
  const text = textOf(bytes, media)
  // Whatever the declared type, text that is JSON or XML is masked as such: its names say what is secret.
  const structured = text === undefined ? undefined : (maskJson(text, scope) ?? maskXml(text, scope))
  if (structured !== undefined) return structured
  if (media.format === 'form') return maskForm(bytes.toString('latin1'), scope, media.charset)
  if (text === undefined) return binary(bytes, scope)
  // Text that is masked whole keeps its lines, since it is compared by line.
  return scope.all ? text.replace(/[^\n]+/g, (line) => maskString(line, scope)) : maskString(text, scope)
}

function maskPart(part: Part, scope: Scope, depth: number): string {
  const media = mediaOf(headerValue(part.headers, 'content-type'))
  const head = maskHeaders(part.headers, { ...below(scope, 'headers'), all: undefined }, scope)
    .map((text, i, all) => {
      if (i % 2 === 0) return `${text}: `
      return `${media.charset && all[i - 1]?.toLowerCase() === 'content-type' ? withUtf8(text) : text}\r\n`
    })
    .join('')
  const inner = isPlainField(part) ? scope : below(scope, 'body')
  const isEncoded = /base64|quoted/i.test(headerValue(part.headers, 'content-transfer-encoding') ?? '')
  const body = maskContent({ bytes: part.body, intact: !isEncoded, media }, inner, depth + 1)
  return `${Buffer.from(head, 'latin1')}\r\n${body}`
}

/** Writes the document out again, since entities and CDATA would hide values from a scan. Comments are dropped. */
function maskXml(text: string, scope: Scope): string | undefined {
  const document = /^\s*</.test(text) && !/^\s*<(?:!doctype )?html/i.test(text) ? xmlDocument(text) : undefined
  return document && maskNodes(document.children, scope, 0)
}

function maskNodes(nodes: XmlNode[], scope: Scope, depth: number): string {
  if (depth > MAX_DEPTH) throw new TooLarge()
  const scopeOf = repeatedBelow(scope)
  return nodes
    .map((node) => {
      if (node instanceof XmlText) {
        return escapeXml(node.text.trim() ? maskString(node.text, below(scope, '#text')) : node.text, /[&<>\r]/g)
      }
      if (node instanceof XmlProcessingInstruction) return `<?${node.name} ${maskString(node.content, scope)}?>`
      if (!(node instanceof XmlElement)) return ''
      const inner = scopeOf(localName(node.name))
      const attributes = Object.entries(node.attributes).map(([name, value]) => {
        const safe = isDeclaration(name) ? value : maskString(value, below(inner, `@${localName(name)}`))
        return ` ${name}="${escapeXml(safe, /[&<"\t\n\r]/g)}"`
      })
      const name = maskName(node.name, scope).replace(/\[([a-z-]+):([a-z]+)\]/g, '$1.$2')
      return `<${name}${attributes.join('')}>${maskNodes(node.children, inner, depth + 1)}</${name}>`
    })
    .join('')
}

function escapeXml(text: string, special: RegExp): string {
  const named: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' }
  return text.replace(special, (character) => named[character] ?? `&#${character.charCodeAt(0)};`)
}
