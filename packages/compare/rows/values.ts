import { parseJson } from '../../body/formats/json.js'
import { type Fields, newFields, numberOf, type Value } from '../../body/value.js'
import type { ColumnFacts, Row, TableFacts } from '../../model/writes/row-change.js'

const NUMBER_TYPES = /^(int[248]|(tiny|small|medium|big)?int|numeric|decimal|float[48]?|double)$/
const JSON_TYPES = /^jsonb?$/
export const BINARY_TYPES = /^(bytea|(var)?binary|(tiny|medium|long)?blob)$/
const DECIMAL = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i

/** A value as the comparator should see it: `1.50` is `1.5`, and JSON has paths inside it. */
function typed(text: string | null, { type }: ColumnFacts): Value {
  if (text === null) return null
  if (NUMBER_TYPES.test(type) && DECIMAL.test(text)) return numberOf(text)
  if (BINARY_TYPES.test(type)) return Buffer.from(text)
  if (!JSON_TYPES.test(type)) return text
  // JSON's null is not SQL's.
  return parseJson(text) ?? Buffer.from(text)
}

export function fieldsOf(row: Row, { columns }: TableFacts): Fields {
  const fields = newFields()
  for (const column of columns) {
    const text = row[column.name]
    if (text !== undefined) fields[column.name] = typed(text, column)
  }
  return fields
}

/** A table as paths and people name it: without quotes, and without the default schema. */
export function shortName(table: string): string {
  return table.replace(/^public\./, '').replace(/"((?:[^"]|"")*)"/g, (_, name: string) => name.replaceAll('""', '"'))
}
