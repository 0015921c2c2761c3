import type { BodyFormat, Editor } from '../format.js'
import type { Value } from '../value.js'
import { editJson, parseJson } from './json.js'

/** One JSON value on each line. The body is the list of them, and blank lines are nothing. */
export const ndjson: BodyFormat = {
  types: /\/(?:x-)?(?:nd-?json|jsonl|json-?lines|stream\+json)$|\+ndjson$/,
  ignoresBom: true,
  read({ text, limits }) {
    const lines = text()?.split('\n').filter(hasValue)
    const values = lines?.map((line) => parseJson(line, limits))
    return values?.includes(undefined) ? undefined : (values as Value[] | undefined)
  },
  print({ text }, editor) {
    let index = 0
    const lines = text()?.split('\n')
    // One line that is cut short must not keep paths from masking the others.
    const edit = (line: string, item: Editor): string => editJson(line, item) ?? item.text(line)
    // Indented JSON under this media type is printed as JSON.
    const isDocument = /^\s*[[{]\s*$/.test(lines?.[0] ?? '')
    return isDocument
      ? undefined
      : lines?.map((line) => (hasValue(line) ? edit(line, editor.item(index++)) : line)).join('\n')
  },
}

function hasValue(line: string): boolean {
  return /[^ \t\r]/.test(line)
}
