import { type XmlDocument, XmlDocumentType, XmlElement, XmlProcessingInstruction, XmlText } from '@rgrove/parse-xml'
import { checkDepth, type Limits } from '../limits.js'
import { addOccurrence, newFields, SEQUENCE, type Value } from '../value.js'
import { attributeValue, elementText } from './xml-names.js'

/** What an element inherits from those around it. */
export interface Scope {
  /** Namespaces by prefix; each element's are chained to its parent's. */
  prefixes: Record<string, string>
  namespace: string
  keepSpace: boolean
  depth: number
  limits: Limits
}

export function localName(name: string): string {
  return name.slice(name.indexOf(':') + 1)
}

/**
 * An element that holds only text is that text. Any other has its children under their local names, attributes under
 * `@name`, text under `#text`, and its namespace under `#namespace` where that differs from its parent's.
 */
export function xmlValue(document: XmlDocument, limits: Limits): Value {
  const fields = newFields()
  const scope = rootScope(limits)
  for (const node of document.children) {
    if (node instanceof XmlElement) addOccurrence(fields, localName(node.name), elementValue(node, scope))
    else if (node instanceof XmlProcessingInstruction) addOccurrence(fields, `?${node.name}`, node.content)
    else if (node instanceof XmlDocumentType) {
      fields['#doctype'] = [node.name, node.publicId, node.systemId, node.internalSubset]
    }
  }
  return fields
}

export function elementValue(element: XmlElement, outer: Scope): Value {
  checkDepth(outer.depth + 1, outer.limits)
  const [only] = element.children
  // Most elements are just a name around a text.
  if (only instanceof XmlText && element.children.length === 1 && isPlain(element, outer)) {
    return elementText(outer.namespace, localName(element.name), only.text, outer.prefixes)
  }
  const fields = newFields()
  const prefixes = prefixesIn(element, outer)
  const namespace = namespaceOf(element.name, prefixes)
  if (namespace !== outer.namespace) fields['#namespace'] = namespace
  for (const name in element.attributes) {
    if (isDeclaration(name)) continue
    const key = name.includes(':') ? `@{${namespaceOf(name, prefixes)}}${localName(name)}` : `@${name}`
    addOccurrence(fields, key, attributeValue(key, element.attributes[name] as string, prefixes))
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
  const scope = scopeIn(element, prefixes, outer, keepSpace)
  fields[SEQUENCE] = children.map((child) => {
    const name = child instanceof XmlElement ? localName(child.name) : `?${child.name}`
    addOccurrence(fields, name, child instanceof XmlElement ? elementValue(child, scope) : child.content)
    return name
  })
  return fields
}

export function rootScope(limits: Limits): Scope {
  return { prefixes: newFields(), namespace: '', keepSpace: false, depth: 0, limits }
}

export function scopeIn({ name }: XmlElement, prefixes: Scope['prefixes'], outer: Scope, keepSpace: boolean): Scope {
  return { prefixes, namespace: namespaceOf(name, prefixes), keepSpace, depth: outer.depth + 1, limits: outer.limits }
}

export function prefixesIn({ attributes }: XmlElement, outer: Scope): Scope['prefixes'] {
  let { prefixes } = outer
  for (const name in attributes) {
    if (!isDeclaration(name)) continue
    if (prefixes === outer.prefixes) prefixes = Object.create(prefixes)
    prefixes[name.slice('xmlns:'.length)] = attributes[name] as string
  }
  return prefixes
}

function isPlain({ name, attributes }: XmlElement, outer: Scope): boolean {
  for (const _ in attributes) return false
  return namespaceOf(name, outer.prefixes) === outer.namespace
}

export function isDeclaration(attribute: string): boolean {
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
