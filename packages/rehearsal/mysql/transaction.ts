import { columnsNamed, findTable, type SchemaCache, sameName } from '../../database/mysql/catalogue.js'
import type { Run } from '../../database/run.js'
import { MAX_CHANGED_ROWS } from '../../model/writes/row-change.js'
import type { Limits, RehearsalTransaction, StatementOptions, StatementRunner } from '../dialect.js'
import { tooManyRows } from '../postgres/capture.js'
import { readLog } from '../reads.js'
import { RehearsalStopped } from '../stopped.js'
import { type Probe, startCapture } from './capture.js'
import type { Analysis } from './classify.js'
import type { Dml, Insertion } from './dml.js'
import { sqlError, stopFor } from './errors.js'
import { openTransaction, refuseIfUnsafe } from './opening.js'
import { predict } from './predict.js'
import { noteReads } from './reads.js'
import { type Check, followInsertion, followModification, selectionOf, type Target } from './selects.js'
import { withoutLiterals } from './tokens.js'

const MAX_STATEMENTS_KEPT = 100
const MAX_STATEMENT_LENGTH = 10_000

/** Begins a rehearsal's XA transaction. SELECTs around each write find the rows that the journal does not log. */
export async function beginTransaction(
  run: Run,
  limits: Limits,
  cache: SchemaCache,
): Promise<RehearsalTransaction<Analysis>> {
  const opening = await openTransaction(run, limits, cache)
  const { catalogue, position, isJournaled } = opening
  const capture = startCapture()
  const statements = new Set<string>()
  const calls = new Set<string>()
  const log = readLog()
  let rowCount = 0
  let pending: (() => Promise<void>)[] = []

  /** Checks wait until the next write, so that the application can still ask for ROW_COUNT() and its warnings. */
  async function runPendingChecks(): Promise<void> {
    const due = pending
    pending = []
    for (const check of due) await check()
  }

  async function targetsOf(dml: Dml): Promise<Target[]> {
    const targets: Target[] = []
    for (const reference of dml.tables) {
      const schema = await catalogue.schema(reference.database)
      refuseIfUnsafe(schema)
      const { name, alias = name } = reference
      const table = findTable(schema, name)
      const assignments = dml.assignments.filter(({ qualifier, column }) =>
        qualifier && dml.verb === 'update' && dml.selection
          ? sameName(qualifier, alias)
          : !table || columnsNamed(table.facts, [column]).length > 0,
      )
      if (dml.verb === 'update' && assignments.length === 0) continue
      if (table) targets.push({ table, reference, assignments })
      else if (schema.views.has(name) && position.journalUntil === undefined)
        capture.unfollowed.push({ kind: 'table', name })
    }
    return targets
  }

  async function follow(sql: string, dml: Dml, probe: Probe): Promise<Check[]> {
    const checks: Check[] = []
    for (const target of await targetsOf(dml)) {
      const modifies = dml.verb === 'update' || dml.verb === 'delete'
      // Finding the rows takes a fraction of the time that writing them all would.
      const selection = modifies && target.table.large && !dml.selection?.limit?.sql && selectionOf(dml, target)
      if (selection && new Set((await probe(selection))?.flat()).size > MAX_CHANGED_ROWS) throw tooManyRows()
      if (await isJournaled(target.table)) continue
      checks.push(
        await (modifies
          ? followModification(capture, probe, dml, target)
          : followInsertion(capture, probe, sql, dml as Insertion, target)),
      )
    }
    return checks
  }

  async function runStatement<R>(
    text: string,
    analysis: Analysis,
    runner: StatementRunner<R>,
    { readOnly }: StatementOptions,
  ): Promise<R> {
    const { dml, uses = catalogue.database } = analysis
    if (uses !== catalogue.database) throw new RehearsalStopped('second-database', 'the request uses a second database')
    for (const name of analysis.calls) calls.add(name)
    noteReads(log, analysis.tokens, await catalogue.schema(), runner)
    if (!dml) return (await runner.send(analysis.replacement ?? text)).result
    if (readOnly) throw sqlError('read-only')
    await runPendingChecks()
    const probe: Probe = ({ sql, positions }) =>
      runner.probe(sql, positions).catch((error) => (stopFor(error) ? Promise.reject(error) : undefined))
    const checks = await follow(analysis.sql, dml, probe)
    const sent = await runner.send(text)
    pending = checks.map((check) => () => check(sent.rowCount))
    if (statements.size < MAX_STATEMENTS_KEPT)
      statements.add(withoutLiterals(analysis.tokens).slice(0, MAX_STATEMENT_LENGTH))
    // A row that an upsert or REPLACE changes is counted twice.
    rowCount += dml.verb === 'upsert' || dml.verb === 'replace' ? sent.rowCount / 2 : sent.rowCount
    if (rowCount > MAX_CHANGED_ROWS) throw tooManyRows()
    return sent.result
  }

  const control = async (sql: string): Promise<void> => void (await run(sql))

  return {
    runStatement,
    savepoint: (id) => control(`SAVEPOINT understudy_${id}`),
    release: (id) => control(`RELEASE SAVEPOINT understudy_${id}`),
    rollbackTo: (id) => runPendingChecks().then(() => control(`ROLLBACK TO understudy_${id}`)),
    // MySQL defers no check to the commit, and has no settings that last for one transaction.
    checkCommit: async () => {},
    endTransaction: async () => {},
    async finish() {
      await runPendingChecks()
      for (const name of calls) log.name(name)
      return predict(run, opening, { capture, calls: [...calls], statements: [...statements], reads: log.reads() })
    },
  }
}
