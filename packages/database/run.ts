export type TextRow = (string | null)[]

/**
 * Runs SQL on one connection and gives all rows as text. Calls run in the order they were made, so several may be
 * made before the first is awaited. With a `name`, the connection keeps the statement's plan.
 */
export type Run = (sql: string, params?: unknown[], name?: string) => Promise<TextRow[]>

/** The first column of each row. */
export function firstColumn(rows: TextRow[]): string[] {
  return rows.map((row) => row[0] as string)
}

/** Runs a query that gives one JSON value, or no row. */
export async function runForJson<T>(run: Run, ...query: Parameters<Run>): Promise<T | undefined> {
  const [json] = firstColumn(await run(...query))
  return json ? JSON.parse(json) : undefined
}
