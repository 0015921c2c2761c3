import {
  parseXml,
  type XmlDocument,
  XmlDocumentType,
  XmlElement,
  type XmlNode,
  XmlProcessingInstruction,
  XmlText,
} from '@rgrove/parse-xml'
import { type BodyFormat, type Editor, nameCounter } from '../format.js'
import { checkDepth, FULL_LIMITS, type Limits, TooLarge } from '../limits.js'
import { addOccurrence, newFields, SEQUENCE, type Value } from '../value.js'
import { attributeValue, elementText } from './xml-names.js'

interface Scope {
  /** Namespaces by prefix; each element's are chained to its parent's. */
  prefixes: Record<string, string>
  namespace: string
  keepSpace: boolean
  depth: number
  limits: Limits
}

export const xml: BodyFormat = {
  types: /[/+]xml$/,
  sniffed: true,
  ignoresBom: true,
  charsetIn: (bytes) =>
    /^<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)/.exec(bytes.toString('latin1', 0, 200))?.[1]?.toLowerCase(),
  read({ text, limits }) {
    const document = xmlDocument(text() ?? '')
    return document && xmlValue(document, limits)
  },
  print(content, editor) {
    const text = content.text() ?? ''
    const document = /^\s*</.test(text) && !/^\s*<(?:!doctype )?html/i.test(text) ? xmlDocument(text) : undefined
    return document && printNodes(document.children, editor, 0)
  },
}

/** Undefined unless the text is well-formed. No entity is ever fetched or expanded beyond the five built in. */
function xmlDocument(text: string): XmlDocument | undefined {
  try {
    return parseXml(text, { preserveDocumentType: true })
  } catch (error) {
    if (error instanceof RangeError) throw new TooLarge()
    return undefined
  }
}

function localName(name: string): string {
  return name.slice(name.indexOf(':') + 1)
}

/**
 * An element that holds only text is that text. Any other has its children under their local names, attributes under
 * `@name`, text under `#text`, and its namespace under `#namespace` where that differs from its parent's.
 */
function xmlValue(document: XmlDocument, limits: Limits): Value {
  const fields = newFields()
  const scope = { prefixes: Object.create(null), namespace: '', keepSpace: false, depth: 0, limits }
  for (const node of document.children) {
    if (node instanceof XmlElement) addOccurrence(fields, localName(node.name), elementValue(node, scope))
    else if (node instanceof XmlProcessingInstruction) addOccurrence(fields, `?${node.name}`, node.content)
    else if (node instanceof XmlDocumentType) {
      fields['#doctype'] = [node.name, node.publicId, node.systemId, node.internalSubset]
    }
  }
  return fields
}

function elementValue(element: XmlElement, outer: Scope): Value {
  checkDepth(outer.depth + 1, outer.limits)
  const [only] = element.children
  // Most elements are just a name around a text.
  if (only instanceof XmlText && element.children.length === 1 && isPlain(element, outer)) {
    return elementText(outer.namespace, localName(element.name), only.text, outer.prefixes)
  }
  const fields = newFields()
  const attributes = Object.entries(element.attributes)
  let { prefixes } = outer
  for (const [name, value] of attributes) {
    if (!isDeclaration(name)) continue
    if (prefixes === outer.prefixes) prefixes = Object.create(prefixes)
    prefixes[name.slice('xmlns:'.length)] = value
  }
  const namespace = namespaceOf(element.name, prefixes)
  if (namespace !== outer.namespace) fields['#namespace'] = namespace
  for (const [name, value] of attributes) {
    if (isDeclaration(name)) continue
    const key = name.includes(':') ? `@{${namespaceOf(name, prefixes)}}${localName(name)}` : `@${name}`
    addOccurrence(fields, key, attributeValue(key, value, prefixes))
  }

  // The text before, between and after the children.
  const texts = ['']
  const children: (XmlElement | XmlProcessingInstruction)[] = []
  for (const node of element.children) {
    if (node instanceof XmlText) texts[children.length] += node.text
    else if (node instanceof XmlElement || node instanceof XmlProcessingInstruction) texts[children.push(node)] = ''
  }
  if (children.length === 0) {
    const text = elementText(namespace, localName(element.name), texts[0] as string, prefixes)
    if (Object.keys(fields).length === 0) return text
    if (text) fields['#text'] = text
    return fields
  }

  const keepSpace = outer.keepSpace || element.attributes['xml:space'] === 'preserve' || !texts.every(isIndentation)
  if (keepSpace && texts.some(Boolean)) fields['#text'] = texts
  const scope = { prefixes, namespace, keepSpace, depth: outer.depth + 1, limits: outer.limits }
  fields[SEQUENCE] = children.map((child) => {
    const name = child instanceof XmlElement ? localName(child.name) : `?${child.name}`
    addOccurrence(fields, name, child instanceof XmlElement ? elementValue(child, scope) : child.content)
    return name
  })
  return fields
}

function isPlain({ name, attributes }: XmlElement, outer: Scope): boolean {
  for (const _ in attributes) return false
  return namespaceOf(name, outer.prefixes) === outer.namespace
}

function isDeclaration(attribute: string): boolean {
  return attribute === 'xmlns' || attribute.startsWith('xmlns:')
}

/** A prefix that is not declared stands for itself. */
function namespaceOf(name: string, prefixes: Scope['prefixes']): string {
  const prefix = name.slice(0, Math.max(0, name.indexOf(':')))
  return prefixes[prefix] ?? prefix
}

/** A lone space between two elements may part two words, so there only space with a line break is layout. */
function isIndentation(text: string, index: number, all: string[]): boolean {
  return !/[^ \t\r\n]/.test(text) && (text === '' || text.includes('\n') || index === 0 || index === all.length - 1)
}

/** Writes the document out again, since entities and CDATA would hide values from the editor. Comments are dropped. */
function printNodes(nodes: XmlNode[], editor: Editor, depth: number): string {
  checkDepth(depth, FULL_LIMITS)
  const countOf = nameCounter()
  return nodes
    .map((node) => {
      if (node instanceof XmlText) {
        return escapeXml(node.text.trim() ? editor.member('#text').text(node.text) : node.text, /[&<>\r]/g)
      }
      if (node instanceof XmlProcessingInstruction) return `<?${node.name} ${editor.text(node.content)}?>`
      if (!(node instanceof XmlElement)) return ''
      const inner = editor.member(localName(node.name), countOf(localName(node.name))).among(() => membersOf(node))
      const attributes = Object.entries(node.attributes).map(([name, value]) => {
        const edited = isDeclaration(name) ? value : inner.member(`@${localName(name)}`).text(value)
        return ` ${name}="${escapeXml(edited, /[&<"\t\n\r]/g)}"`
      })
      const name = editor.name(node.name).replace(/\[([a-z-]+):([a-z]+)\]/g, '$1.$2')
      return `<${name}${attributes.join('')}>${printNodes(node.children, inner, depth + 1)}</${name}>`
    })
    .join('')
}

function* membersOf({ attributes, children }: XmlElement): Generator<[string, string | undefined]> {
  for (const [name, value] of Object.entries(attributes)) yield [`@${localName(name)}`, value]
  for (const child of children) {
    if (!(child instanceof XmlElement)) continue
    const [first] = child.children
    yield [localName(child.name), first instanceof XmlText ? first.text : undefined]
  }
}

function escapeXml(text: string, special: RegExp): string {
  const named: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' }
  return text.replace(special, (character) => named[character] ?? `&#${character.charCodeAt(0)};`)
}
