import type { Catalogue, Table } from '../../database/postgres/catalogue.js'
import { quoteName } from '../../database/postgres/row-text.js'
import type { PredictedSelect } from '../../model/writes/prediction.js'
import { MAX_CHANGED_ROWS, type Unfollowed } from '../../model/writes/row-change.js'
import { RehearsalStopped } from '../stopped.js'
import { OWN_NAME } from './classify.js'
import { SELECTED, type Selection, type Target } from './targets.js'

/**
 * Statement capture only collects locators: the key of each row that may have been touched, or its address in a table
 * without one. The rehearsal sees one snapshot, so selecting them before and after its rollback gives exact images,
 * and a locator too many, such as one of a statement that was undone, does no harm.
 */
export interface Capture {
  /** How to learn the locators of a statement with these targets. */
  plan(targets: Target[], probe: (selection: Selection) => Promise<string[] | undefined>): Promise<Plan>
  note(table: Table, locators: string[]): void
  selects(): { table: Table; select: Omit<PredictedSelect, 'before'> }[]
  unfollowed: Unfollowed[]
}

export interface Plan {
  /** Text to append to the statement, and the table whose locators it returns. */
  returning?: { table: Table; sql: string; hidden: 'last' | 'only' }
  /** SQL to run just before the statement and just after it. Both give locators. */
  sweeps: { table: Table; before: string; after?: string }[]
}

/** `firstMultixact` is the age of multixact 1 when the rehearsal began. */
export function startCapture(tableNamed: Catalogue['byName'], journaling: boolean, firstMultixact: number): Capture {
  const located = new Map<string, { table: Table; locators: Set<string> }>()
  const unfollowed: Unfollowed[] = []

  function note(table: Table, locators: string[]): void {
    const entry = located.get(table.facts.name) ?? { table, locators: new Set() }
    located.set(table.facts.name, entry)
    for (const locator of locators) entry.locators.add(locator)
    if (entry.locators.size > 2 * MAX_CHANGED_ROWS) throw tooManyRows()
  }

  /** A cursor opened before a statement still sees the rows that it replaced, now marked with who replaced them. */
  function sweep(table: Table, cursor: string): Plan['sweeps'][number] {
    const replaced = `NOT t.xmax = '0' AND (pg_catalog.age(t.xmax) <= 0
      OR pg_catalog.mxid_age(t.xmax) BETWEEN 1 AND (SELECT pg_catalog.mxid_age('1') - ${firstMultixact}))`
    return {
      table,
      before: `DECLARE ${cursor} NO SCROLL CURSOR FOR ${locate(table, replaced)}`,
      after: `FETCH ALL ${cursor}; CLOSE ${cursor}; ${locate(table, 'pg_catalog.age(t.xmin) <= 0')}`,
    }
  }

  return {
    note,
    unfollowed,
    async plan(targets, probe) {
      const plan: Plan = { sweeps: [] }
      for (const target of targets) {
        const table = await tableNamed(target.name)
        const select = async (what: string): Promise<string[] | undefined> => {
          const selection = target.selection?.()
          if (!selection) return undefined
          const sql = `${selection.sql.replace(SELECTED, () => what)} LIMIT ${2 * MAX_CHANGED_ROWS + 1}`
          return probe({ ...selection, sql })
        }
        // Finding the rows takes a fraction of the time that writing them all would.
        if (table?.large && new Set(await select(`${target.alias}.ctid`)).size > MAX_CHANGED_ROWS) throw tooManyRows()
        if (!table || (journaling && table.journaled && table.readable)) continue
        const { name, key } = table.facts
        if (!table.readable) {
          unfollowed.push({ kind: 'unreadable', name })
          continue
        }
        for (const trigger of table.triggers) unfollowed.push({ kind: 'trigger', name: `${trigger} on ${name}` })
        const keepsKey = key.length > 0 && !target.assigned.some((column) => key.includes(column))
        if (target.verb !== 'insert' && (!keepsKey || target.verb === 'delete' || target.verb === 'merge')) {
          for (const child of table.cascades) unfollowed.push({ kind: 'cascade', name: child })
        }
        if (target.verb === 'truncate') {
          plan.sweeps.push({ table, before: locate(table, 'true') })
          continue
        }
        const locator = locatorOf(table, target.alias)
        let returnable = target.returning !== undefined && !table.hasRules
        if (returnable && !keepsKey && (target.verb === 'update' || target.verb === 'upsert')) {
          const former = await select(locator)
          if (former) note(table, former)
          else returnable = false
        }
        if (returnable) {
          const hidden = target.returning === ',' ? 'last' : 'only'
          plan.returning = { table, hidden, sql: `\n${target.returning} ${locator} AS ${OWN_NAME}locator` }
        } else if (table.scannable) plan.sweeps.push(sweep(table, `${OWN_NAME}sweep_${plan.sweeps.length}`))
        else unfollowed.push({ kind: 'too-large', name })
      }
      return plan
    },
    selects: () => [...located.values()].map(({ table, locators }) => ({ table, select: selectOf(table, locators) })),
  }
}

/** The error that stops a rehearsal whose write is too large to compare. */
export function tooManyRows(): RehearsalStopped {
  return new RehearsalStopped('too-large', `the write changes more than ${MAX_CHANGED_ROWS} rows or 32 MB`)
}

function locatingColumns({ facts }: Table, alias: string): string {
  return (facts.key.length > 0 ? facts.key : ['tableoid', 'ctid']).map((name) => `${alias}.${quoteName(name)}`).join()
}

/** As JSON, whose times do not depend on the session's settings. It is passed on as text, so no digit is lost. */
function locatorOf(table: Table, alias: string): string {
  return `pg_catalog.to_json(ROW(${locatingColumns(table, alias)}))::pg_catalog.text`
}

function locate(table: Table, where: string): string {
  return `SELECT ${locatorOf(table, 't')} FROM ${table.source} t WHERE ${where} LIMIT ${2 * MAX_CHANGED_ROWS + 1}`
}

function selectOf(table: Table, locators: Set<string>): Omit<PredictedSelect, 'before'> {
  const fields = (table.keyTypes.length > 0 ? table.keyTypes : ['oid', 'tid']).map((type, i) => `f${i + 1} ${type}`)
  return {
    table: table.facts.name,
    sql:
      `SELECT format('%s', t.*), t.tableoid, t.ctid FROM ${table.source} t ` +
      `WHERE (${locatingColumns(table, 't')}) IN (SELECT * FROM json_to_recordset($1) AS k(${fields.join(', ')}))`,
    params: [`[${[...locators].join()}]`],
  }
}
