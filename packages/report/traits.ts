import { parseJson } from '../body/formats/json.js'
import { isFields, jsonOf, type Value } from '../body/value.js'
import type { KeptSample } from '../model/verdicts/outcome.js'
import { unlessThrown } from '../runtime/unless-thrown.js'

const MAX_TRAITS = 60
const MAX_LENGTH = 40
const MAX_BODY_LENGTH = 256 * 1024
const MAX_DEPTH = 2

/** The short values of a masked exchange by name, such as `currency`, `request.side` and `query.page`. */
export type Traits = Record<string, string>

export function traitsOf({ request, legacy }: KeptSample): Traits {
  const traits = new Map([['legacy status', String(legacy.status)]])
  function note(name: string, text: string): void {
    if (traits.size < MAX_TRAITS && text.length <= MAX_LENGTH && name.length <= 2 * MAX_LENGTH) traits.set(name, text)
  }
  function walk(value: Value | undefined, prefix: string, depth: number): void {
    if (!isFields(value)) return
    for (const [name, field] of Object.entries(value)) {
      if (isFields(field)) {
        if (depth < MAX_DEPTH) walk(field, `${prefix}${name}.`, depth + 1)
      } else if (!Array.isArray(field)) note(prefix + name, typeof field === 'string' ? field : jsonOf(field))
    }
  }
  for (const [name, value] of new URLSearchParams(request.url.split('?')[1])) note(`query.${name}`, value)
  walk(treeOf(request.body), 'request.', 1)
  walk(treeOf(legacy.body), '', 1)
  return Object.fromEntries(traits)
}

/** What is nested too deeply to compare has no traits either. */
function treeOf(body: string): Value | undefined {
  return body.length <= MAX_BODY_LENGTH ? unlessThrown(() => parseJson(body)) : undefined
}
