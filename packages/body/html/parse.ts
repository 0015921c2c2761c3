import { type DefaultTreeAdapterTypes as Dom, defaultTreeAdapter, parse, parseFragment } from 'parse5'
import { checkDepth, checkSize, type Limits } from '../limits.js'

/** A character of HTML takes this many times the work and memory of one of JSON, so pages get a share of the limit. */
const WEIGHT = 4
/** Rows and cells, as a script fetches them for a table. Outside a table, the parser would drop their tags. */
const TABLE_PART = /^\s*(?:<!--(?:(?!-->).)*-->\s*)*<(?:t[rdh]|tbody|thead|tfoot|caption|col|colgroup)[\s/>]/is
/** Comments that count: Internet Explorer's conditions, Knockout's bindings, and CDATA, which HTML takes for one. */
const ACTIVE_COMMENT = /^(?:\[CDATA\[|\[if\s|\[endif\]|<!\[endif\]|\s*(?:ko\s|\/ko\b))/

/**
 * The document that a browser builds with scripts turned off, without the comments that do nothing. With `located`,
 * nodes know where they stand in the text. Throws the error of `limits` if the text is past them.
 */
export function parseHtml(text: string, limits: Limits, located: boolean): Dom.ParentNode {
  checkSize(text.length * WEIGHT, limits)
  let depth = 0
  let elements = 0
  const isIdle = (node: Dom.ChildNode): boolean => 'data' in node && !ACTIVE_COMMENT.test(node.data)
  const treeAdapter: typeof defaultTreeAdapter = {
    ...defaultTreeAdapter,
    // The parser searches its open elements at many tags, so it must be stopped while it is still shallow.
    onItemPush: () => checkDepth(++depth, limits),
    onItemPop: () => depth--,
    createElement(tag, namespace, attributes) {
      // Formatting elements that were left open are made again in each paragraph, with all their attributes.
      elements += 1 + attributes.length
      if (elements > text.length + 1000) throw new limits.error()
      return defaultTreeAdapter.createElement(tag, namespace, attributes)
    },
    appendChild(parent, node) {
      if (!isIdle(node)) defaultTreeAdapter.appendChild(parent, node)
    },
  }
  const options = { treeAdapter, scriptingEnabled: false, sourceCodeLocationInfo: located }
  // A space in place of the byte order mark is passed over just as well, and keeps the positions.
  const source = text.replace(/^\ufeff/, ' ')
  return TABLE_PART.test(source.slice(0, 4096)) ? parseFragment(source, options) : parse(source, options)
}
