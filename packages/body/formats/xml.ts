import { parseXml, XmlDocument, XmlElement, type XmlNode, XmlProcessingInstruction, XmlText } from '@rgrove/parse-xml'
import { type BodyFormat, type Editor, nameCounter } from '../format.js'
import { checkDepth, FULL_LIMITS, TooLarge } from '../limits.js'
import { TextPair } from '../text-pair.js'
import { scanRoot } from './xml-scanner.js'
import { skimXml } from './xml-skim.js'
import { isDeclaration, localName, xmlValue } from './xml-value.js'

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
  skim: (ours, theirs, root, agrees) => skimXml(new TextPair(ours.text(), theirs.text()), ours.limits, root, agrees),
  print(content, editor) {
    const text = content.text() ?? ''
    const document = /^\s*</.test(text) && !/^\s*<(?:!doctype )?html/i.test(text) ? xmlDocument(text) : undefined
    return document && printNodes(document.children, editor, 0)
  },
}

/** Undefined unless the text is well-formed. No entity is ever fetched or expanded beyond the five built in. */
function xmlDocument(text: string): XmlDocument | undefined {
  try {
    const root = scanRoot(text)
    return root ? new XmlDocument([root]) : parseXml(text, { preserveDocumentType: true })
  } catch (error) {
    if (error instanceof RangeError) throw new TooLarge()
    return undefined
  }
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
