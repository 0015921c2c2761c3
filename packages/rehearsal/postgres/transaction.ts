import { openCatalogue } from '../../database/postgres/catalogue.js'
import { firstColumn, type Run } from '../../database/run.js'
import { MAX_CHANGED_ROWS } from '../../model/writes/row-change.js'
import type { Call, Limits, Stage, StepOptions } from '../dialect.js'
import { startCapture, tooManyRows } from './capture.js'
import { OWN_NAME, type Work } from './classify.js'
import { stopFor } from './errors.js'
import { openTransaction } from './opening.js'
import { predict, START } from './predict.js'
import { inSavepoint } from './savepoint.js'
import { tablesByName } from './tables.js'

const MAX_STATEMENTS_KEPT = 100
const MAX_STATEMENT_LENGTH = 10_000

// Rolling the check back leaves each constraint as deferrable as it was. Deferred triggers run for good at the end.
const CHECK_DEFERRED = `SAVEPOINT ${OWN_NAME}check; SET CONSTRAINTS ALL IMMEDIATE; ROLLBACK TO ${OWN_NAME}check`

export async function openStage(run: Run, limits: Limits): Promise<Stage<Work>> {
  const opening = await openTransaction(run, limits)
  const { position, limitWork, limitIdling } = opening
  const catalogue = openCatalogue(run)
  const capture = startCapture(
    tablesByName(run, catalogue),
    position.journalUntil !== undefined,
    opening.firstMultixact,
  )
  const statements = new Set<string>()
  const routines = new Set<string>()
  const formerSettings = new Map<string, string | null>()
  let rowCount = 0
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

  async function step<R>(text: string, work: Work, call: Call<R>, { commits, readOnly }: StepOptions): Promise<R> {
    for (const name of work.localSettings.filter((each) => !formerSettings.has(each))) {
      formerSettings.set(name, (await run('SELECT pg_catalog.current_setting($1, true)', [name]))[0]?.[0] ?? null)
    }
    const { returning, sweeps } = await capture.plan(work.targets, ({ sql, positions }) =>
      attempt(() => call.probe(sql, positions)).then(firstColumn, (error) => {
        if (stopFor(error)) throw error
        // A parameter may owe its type to the SET clause. The table is then swept instead.
        return undefined
      }),
    )
    const [swept, sent, sweptAfter] = await attempt(
      () =>
        Promise.all([
          Promise.all(sweeps.map(({ before }) => run(before))),
          call.send(text + (returning?.sql ?? ''), returning?.hidden),
          Promise.all(sweeps.map(({ after }) => (after ? run(after) : []))),
        ]),
      readOnly ? 'SET LOCAL transaction_read_only = on' : '',
      commits ? CHECK_DEFERRED : '',
    )
    if (returning) capture.note(returning.table, sent.hidden)
    sweeps.forEach(({ table }, i) => {
      capture.note(table, firstColumn([...(swept[i] ?? []), ...(sweptAfter[i] ?? [])]))
    })
    for (const routine of work.routines) routines.add(routine)
    if (work.targets.length > 0) {
      rowCount += sent.rowCount
      if (statements.size < MAX_STATEMENTS_KEPT) statements.add(text.slice(0, MAX_STATEMENT_LENGTH))
    }
    if (rowCount > MAX_CHANGED_ROWS) throw tooManyRows()
    return sent.result
  }

  const control = async (sql: string): Promise<void> => {
    await run(withStart(`${sql}; ${limitIdling}`))
  }

  return {
    step,
    savepoint: (id) => control(`SAVEPOINT ${OWN_NAME}${id}`),
    release: (id) => control(`RELEASE ${OWN_NAME}${id}`),
    rollbackTo: (id) => control(`ROLLBACK TO ${OWN_NAME}${id}`),
    checkCommit: () => attempt(async () => {}, '', CHECK_DEFERRED),
    async endTransaction() {
      for (const setting of formerSettings) await run('SELECT pg_catalog.set_config($1, $2, true)', setting)
      formerSettings.clear()
    },
    async finish() {
      const seen = { catalogue, capture, routines: [...routines], statements: [...statements] }
      return predict(run, limitWork(), position, seen)
    },
  }
}
