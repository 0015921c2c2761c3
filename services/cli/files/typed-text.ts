import { type Document, isAlias, isPair, isScalar, type Node, Scalar, visit } from 'yaml'

/** The settings that are text even if they look like a number or like `true`. */
const TEXT = /^(?:build name|apis (?:when equals|persistedQueries)|(?:apis|defaults) candidate headers \S+)$/
/** A result code may be a number or a boolean in JSON, so it is text only if that would change how it is spelled. */
const CODE = /^(?:apis|defaults) success equals$/

/** Keeps what was typed where a setting is compared with text or sent as text. YAML reads `0010` as 10. */
export function keepTypedText(document: Document): void {
  function asTyped(key: unknown, node: Node, ancestors: readonly unknown[]): Scalar | undefined {
    const scalar = isAlias(node) ? node.resolve(document) : node
    if (key === 'key' || !isScalar(scalar) || scalar.source === undefined) return undefined
    const { value, source } = scalar
    if (typeof value !== 'number' && typeof value !== 'boolean') return undefined
    const place = ancestors
      .flatMap((each) => (isPair(each) && isScalar(each.key) && each.key.source !== '<<' ? each.key.source : []))
      .join(' ')
    const isText = TEXT.test(place) || (CODE.test(place) && typeof value === 'number' && source !== String(value))
    return isText ? Object.assign(new Scalar(source), { range: node.range, anchor: node.anchor }) : undefined
  }
  visit(document, { Scalar: asTyped, Alias: asTyped })
}
