import { parseJson } from '../../body/formats/json.js'
import { numberOf, type Value } from '../../body/value.js'
import { openCatalogue } from '../../database/postgres/catalogue.js'
import { inTransaction, runOn, UNPARSED } from '../../database/postgres/connection.js'
import { PIN_PRINT_SETTINGS } from '../../database/postgres/row-text.js'
import { netChangesOf } from '../../journal/logged.js'
import { writesIn } from '../../journal/postgres/entries.js'
import { installJournal, journalStatus } from '../../journal/postgres/install.js'
import { MARKER, SCHEMA } from '../../journal/postgres/schema.js'
import { MAX_CHANGED_ROWS, type RowChange, type TableFacts } from '../../model/writes/row-change.js'
import { RunFailure } from './failure.js'
import { connect } from './template.js'

/** int8, int2, int4, float4, float8 and numeric. */
const NUMBER_TYPES = new Set([20, 21, 23, 700, 701, 1700])
/** json and jsonb. */
const JSON_TYPES = new Set([114, 3802])
const BOOLEAN_TYPE = 16

/** One run's clone, as the scenario watches it. */
export interface WatchedDatabase {
  /** Takes in the tables that a system's migrations made as it started. */
  coverNewTables(): Promise<unknown>
  /** The net row changes that were committed since the last time. */
  drain(): Promise<{ changes: RowChange[]; tables: TableFacts[] }>
  /** Runs one statement that only reads. */
  select(sql: string, params: (string | null)[]): Promise<Value[]>
  /** Fails if some write may have gone unseen. */
  assertCovered(): Promise<void>
  close(): Promise<void>
}

/** Connects to one run's database, whose journal must be installed. */
export async function watchDatabase(url: string, timeoutMs: number): Promise<WatchedDatabase> {
  const client = await connect(url)
  const run = runOn(client)
  const catalogue = openCatalogue(run)
  const begin = `BEGIN READ ONLY; ${PIN_PRINT_SETTINGS}; SET LOCAL statement_timeout = ${Math.ceil(timeoutMs)}`

  /** The embedded database has no timeout of its own, and waits for as long as a system holds a transaction open. */
  function inTime<Args extends unknown[], T>(work: (...args: Args) => Promise<T>) {
    return async (...args: Args): Promise<T> => {
      const timer = setTimeout(
        () => client.connection.stream.destroy(new Error('no answer within the timeout')),
        timeoutMs,
      )
      try {
        return await work(...args)
      } catch (error) {
        throw error instanceof RunFailure ? error : new RunFailure(`The database says: ${(error as Error).message}`)
      } finally {
        clearTimeout(timer)
      }
    }
  }

  return {
    coverNewTables: inTime(() => installJournal(client)),
    drain: inTime(async () => {
      const entries = await run(`DELETE FROM ${SCHEMA}.log WHERE NOT ${MARKER} RETURNING relation, old_row, new_row`)
      if (entries.length > MAX_CHANGED_ROWS)
        throw new RunFailure(`More than the limit of ${MAX_CHANGED_ROWS.toLocaleString('en')} rows changed in one step`)
      const { unfollowed, ...seen } = netChangesOf(await writesIn(entries, catalogue, []))
      if (unfollowed[0])
        throw new RunFailure(`The changes to ${unfollowed[0].name} cannot be read, since it was altered`)
      return seen
    }),
    select: inTime((text: string, values: (string | null)[]) =>
      inTransaction(run, begin, async () => {
        // The extended protocol takes one statement only, so none can follow a COMMIT.
        const query = { text, values, types: UNPARSED, queryMode: 'extended' }
        const { rows, fields } = await client.query(query)
        return rows.map((row) =>
          Object.fromEntries(fields.map(({ name, dataTypeID }) => [name, typed(row[name], dataTypeID)])),
        )
      }),
    ),
    assertCovered: inTime(async () => {
      const { fault, logging, uncovered } = await journalStatus(client)
      if (fault) throw new RunFailure(`Row changes went unseen, because the journal does not work: ${fault}`)
      if (!logging) throw new RunFailure('The journal was switched off, so row changes went unseen')
      if (uncovered[0])
        throw new RunFailure(`Row changes in ${uncovered[0]} went unseen: it was made or altered during the run`)
    }),
    close: () => client.end(),
  }
}

function typed(text: string | null, type: number): Value {
  if (text === null) return null
  if (type === BOOLEAN_TYPE) return text === 't'
  if (JSON_TYPES.has(type)) return parseJson(text) ?? null
  return NUMBER_TYPES.has(type) && /\d/.test(text) ? numberOf(text) : text
}
