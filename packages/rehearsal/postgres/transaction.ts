import { type Catalogue, openCatalogue, type Table } from '../../database/postgres/catalogue.js'
import { firstColumn, type Run } from '../../database/run.js'
import { MAX_CHANGED_ROWS } from '../../model/writes/row-change.js'
import type { Limits, RehearsalTransaction, StatementOptions, StatementRunner } from '../dialect.js'
import { readLog } from '../reads.js'
import { startCapture, tooManyRows } from './capture.js'
import { type Analysis, OWN_NAME } from './classify.js'
import { stopFor } from './errors.js'
import { openTransaction } from './opening.js'
import { predict, START } from './predict.js'
import { noteReads } from './reads.js'
import { inSavepoint } from './savepoint.js'

const RESOLVE = 'SELECT pg_catalog.to_regclass($1)::pg_catalog.oid, current_user'
const MAX_STATEMENTS_KEPT = 100
const MAX_STATEMENT_LENGTH = 10_000

// Rolling the check back leaves each constraint as deferrable as it was. Deferred triggers run for good at the end.
const CHECK_DEFERRED = `SAVEPOINT ${OWN_NAME}check; SET CONSTRAINTS ALL IMMEDIATE; ROLLBACK TO ${OWN_NAME}check`

/** Begins a rehearsal's transaction on PostgreSQL. Each statement runs in a savepoint, and its rows are noted. */
export async function beginTransaction(run: Run, limits: Limits): Promise<RehearsalTransaction<Analysis>> {
  const opening = await openTransaction(run, limits)
  const { position, limitWork, limitIdling } = opening
  const catalogue = openCatalogue(run)
  const journaling = position.journalUntil !== undefined
  const capture = startCapture(tablesByName(run, catalogue), journaling, opening.firstMultixact)
  const statements = new Set<string>()
  const routines = new Set<string>()
  const formerSettings = new Map<string, string | null>()
  const log = readLog()
  let rowCount = 0
  /** How many of the application's transactions have changed rows, and whether the present one has. */
  let ownWrites = 0
  let hasWritten = false
  let start = `SAVEPOINT ${START}; `

  /** The savepoint that the prediction returns to travels with the first message. */
  function withStart(sql: string): string {
    const first = start
    start = ''
    return first + sql
  }

  function attempt<T>(work: () => Promise<T>, before = '', keep = ''): Promise<T> {
    return inSavepoint(run, work, { first: withStart(limitWork()), before, keep, last: limitIdling })
  }

  async function runStatement<R>(
    text: string,
    analysis: Analysis,
    runner: StatementRunner<R>,
    { commits, readOnly }: StatementOptions,
  ): Promise<R> {
    noteReads(log, analysis.references, runner)
    for (const name of analysis.routines) log.name(name)
    for (const name of analysis.localSettings.filter((each) => !formerSettings.has(each))) {
      formerSettings.set(name, (await run('SELECT pg_catalog.current_setting($1, true)', [name]))[0]?.[0] ?? null)
    }
    const { returning, sweeps } = await capture.plan(analysis.targets, ({ sql, positions }) =>
      attempt(() => runner.probe(sql, positions)).then(firstColumn, (error) => {
        if (stopFor(error)) throw error
        // A parameter may owe its type to the SET clause. The table is then swept instead.
        return undefined
      }),
    )
    const [swept, sent, sweptAfter] = await attempt(
      () =>
        Promise.all([
          Promise.all(sweeps.map(({ before }) => run(before))),
          runner.send(text + (returning?.sql ?? ''), returning?.hidden),
          Promise.all(sweeps.map(({ after }) => (after ? run(after) : []))),
        ]),
      readOnly ? 'SET LOCAL transaction_read_only = on' : '',
      commits ? CHECK_DEFERRED : '',
    )
    if (returning) capture.note(returning.table, sent.hidden)
    sweeps.forEach(({ table }, i) => {
      capture.note(table, firstColumn([...(swept[i] ?? []), ...(sweptAfter[i] ?? [])]))
    })
    for (const routine of analysis.routines) routines.add(routine)
    if (analysis.targets.length > 0) {
      rowCount += sent.rowCount
      hasWritten ||= sent.rowCount > 0
      if (statements.size < MAX_STATEMENTS_KEPT) statements.add(text.slice(0, MAX_STATEMENT_LENGTH))
    }
    if (rowCount > MAX_CHANGED_ROWS) throw tooManyRows()
    return sent.result
  }

  const control = async (sql: string): Promise<void> => {
    await run(withStart(`${sql}; ${limitIdling}`))
  }

  return {
    runStatement,
    savepoint: (id) => control(`SAVEPOINT ${OWN_NAME}${id}`),
    release: (id) => control(`RELEASE ${OWN_NAME}${id}`),
    rollbackTo: (id) => control(`ROLLBACK TO ${OWN_NAME}${id}`),
    checkCommit: () => attempt(async () => {}, '', CHECK_DEFERRED),
    async endTransaction() {
      if (hasWritten) ownWrites++
      hasWritten = false
      for (const setting of formerSettings) await run('SELECT pg_catalog.set_config($1, $2, true)', setting)
      formerSettings.clear()
    },
    async finish() {
      const seen = { catalogue, capture, routines: [...routines], statements: [...statements], reads: log.reads() }
      return predict(run, limitWork(), { ...position, ownWrites }, { ...seen, connections: opening.connections })
    },
  }
}

/**
 * Finds the tables that a rehearsal's statements name. Describing one takes several times as long as a small write, so
 * for a name that comes again it only asks whether the search path and the role still give it the same meaning.
 */
function tablesByName(run: Run, catalogue: Catalogue): Catalogue['byName'] {
  const known = new Map<string, Table | undefined>()
  return async (name) => {
    const table = known.get(name)
    if (table) {
      const [[oid, role] = []] = await run(RESOLVE, [name], `${OWN_NAME}resolve`)
      if (oid === table.oid && role === table.role) return table
    }
    known.set(name, await catalogue.byName(name))
    return known.get(name)
  }
}
