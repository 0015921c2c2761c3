import type { QueryOptions } from 'mysql2'
import type { Run, TextRow } from '../run.js'

/** Overrides whatever the connection was told about the shape of results. */
export const AS_TEXT = {
  rowsAsArray: true,
  nestTables: false,
  namedPlaceholders: false,
  typeCast: (field) => field.string(),
} satisfies Partial<QueryOptions>

/** The SQL of this dialect has no parameters, because a connection may format them in a way of its own. */
export function runWith(query: (options: QueryOptions) => Promise<unknown>): Run {
  return async (sql) => {
    const rows = await query({ sql, ...AS_TEXT })
    return Array.isArray(rows) ? (rows as TextRow[]) : []
  }
}

export function errnoOf(error: unknown): number | undefined {
  return (error as { errno?: number }).errno
}
