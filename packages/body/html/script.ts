import { parseJson } from '../formats/json.js'
import type { Limits } from '../limits.js'
import type { Value } from '../value.js'
import { CODE_TYPE } from './code.js'
import type { PageElement } from './page.js'

const JSON_TYPE = /[/+]json\s*(?:;|$)|^\s*(?:importmap|speculationrules)\s*$/i
/** `window.__STATE__ = {…};` */
const ASSIGNED = /^([\w$.[\]'" ]{1,100}=)\s*(?=[[{])/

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
