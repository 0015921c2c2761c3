import type { ClientBase, CustomTypesConfig, QueryArrayConfig, QueryArrayResult } from 'pg'
import type { Run, TextRow } from '../run.js'

/** Type parsers that leave every value as the server sent it. */
export const UNPARSED = { getTypeParser: () => (value: unknown) => value } as CustomTypesConfig

/** Makes a `Run` of pg's `query`. */
export function runWith(query: (config: QueryArrayConfig) => Promise<QueryArrayResult>): Run {
  return async (text, values, name) => {
    const results = await query({ text, values, name, rowMode: 'array', types: UNPARSED })
    return [results].flat().flatMap(({ rows }) => rows as TextRow[])
  }
}

const behindPooler = new WeakMap<ClientBase, boolean>()

/** Finds out, once, whether `client` is connected to a pooler. Those make up the process id that they announce. */
export async function detectPooler(client: ClientBase): Promise<void> {
  if (behindPooler.has(client)) return
  const { rows } = await client.query('SELECT pg_backend_pid() AS pid')
  behindPooler.set(client, rows[0].pid !== Reflect.get(client, 'processID'))
}

/** Behind a pooler it names no statement, since the next transaction may get a session that lacks it or has it already. */
export function runOn(client: ClientBase): Run {
  return runWith((config) => client.query(behindPooler.get(client) ? { ...config, name: undefined } : config))
}

/** Runs `work` in a transaction that `begin` opens. */
export async function inTransaction<T>(run: Run, begin: string, work: () => Promise<T>): Promise<T> {
  try {
    await run(begin)
    return await work()
  } finally {
    // After an error the server turns this into a rollback.
    await run('COMMIT')
  }
}
