import { parseJson } from '../formats/json.js'
import type { Limits } from '../limits.js'
import type { Value } from '../value.js'
import type { PageElement } from './page.js'

const CODE_TYPE = /^\s*(?:|module|text\/css|(?:text|application)\/(?:x-)?(?:java|ecma)script)\s*$/i
const JSON_TYPE = /[/+]json\s*(?:;|$)|^\s*(?:importmap|speculationrules)\s*$/i
/** A template literal, or a string that goes on in the next line, holds its indentation. */
const MAY_HOLD_LINES = /`|\\\n/
/** `window.__STATE__ = {…};` */
const ASSIGNED = /^([\w$.[\]'" ]{1,100}=)\s*(?=[[{])/

/** The text of a script or a style sheet, without its indentation wherever that is sure to mean nothing. */
export function scriptText({ attributes, texts: [text = ''] }: PageElement): string {
  if (!CODE_TYPE.test(attributes.get('type') ?? '') || MAY_HOLD_LINES.test(text)) return text.trim()
  return text
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean)
    .join('\n')
}

/** The JSON that a script consists of, with the code that assigns it to a name, if there is any. */
export function jsonInScript(
  { tag, attributes, elements, texts: [text = ''] }: PageElement,
  limits: Limits,
): { code: string; json: string; value: Value } | undefined {
  const type = attributes.get('type') ?? ''
  if (tag !== 'script' || elements.length > 0) return undefined
  const [lead = '', code = ''] = (CODE_TYPE.test(type) && ASSIGNED.exec(text)) || []
  const json = code ? text.slice(lead.length).replace(/;$/, '') : text
  const value = code || JSON_TYPE.test(type) ? parseJson(json, limits) : undefined
  return value === undefined ? undefined : { code: code.replace(/ ?=$/, ' = '), json, value }
}
