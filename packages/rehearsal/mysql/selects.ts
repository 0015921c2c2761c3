import { columnsNamed, sameName, type Table } from '../../database/mysql/catalogue.js'
import { quoteName } from '../../database/mysql/row-text.js'
import type { Effect } from '../../journal/mysql/cascades.js'
import { ROW_LIMIT } from '../../journal/mysql/reselect.js'
import type { ColumnFacts } from '../../model/writes/row-change.js'
import { among, type Capture, columnsOf, fromHex, localKey, oneOf, type Probe } from './capture.js'
import type { Assignment, Insertion, Modification } from './dml.js'
import { type Fragment, fragmentOf, joined } from './fragment.js'
import type { Reference } from './references.js'

/**
 * Run once the statement has, with the number of rows that the server says it affected. A SELECT only guesses what a
 * statement will do, so the guess is checked, and the table is swept if it falls short.
 */
export type Check = (affected: number) => Promise<void>

export interface Target {
  table: Table
  reference: Reference
  assignments: Assignment[]
}

/** A key that follows the clock changes without being assigned. */
function keyMoves({ table, assignments }: Target): boolean {
  return table.key.some(
    ({ name, generated }) => generated === 'time' || assignments.some(({ column }) => sameName(column, name)),
  )
}

function assignedIn({ table, assignments }: Target): string[] {
  const assigned = assignments.map(({ column }) => column)
  return columnsNamed(table.facts, assigned).map(({ name }) => name)
}

/** An UPDATE or DELETE as a SELECT of keys: those that its rows have or, with `assigned`, are to get. */
export function selectionOf({ selection }: Modification, target: Target, assigned = false): Fragment | undefined {
  const { table, reference, assignments } = target
  if (!selection || table.key.length === 0) return undefined
  const alias = reference.alias ? quoteName(reference.alias) : table.source
  const values: Fragment[] = []
  for (const column of table.key) {
    const assignment = assigned ? assignments.findLast((each) => sameName(each.column, column.name)) : undefined
    if (assignment && !assignment.value) return undefined
    values.push(joined(['(', assignment?.value ?? joined(columnsOf([column], alias)), ')'], ''))
  }
  const expressions = values.map(({ sql }) => sql)
  const keys = { ...joined(values), sql: localKey(table.key, expressions) }
  // Unless the order is total, a SELECT may pick other rows than the statement will. It then takes all that qualify.
  const exact = table.key.every(({ name }) => selection.order.some((each) => sameName(each, name)))
  const limit = exact && selection.limit && /\bLIMIT\b/i.test(selection.limit.sql) ? selection.limit : ROW_LIMIT
  return joined([selection.with, 'SELECT', keys, 'FROM', selection.from, selection.where, limit])
}

async function tuplesFrom(probe: Probe, query: Fragment | undefined): Promise<string[] | undefined> {
  const rows = query && (await probe(query))
  return rows && [...new Set(rows.map(([hex]) => fromHex(hex)))]
}

/** Notes the rows that an UPDATE or DELETE is about to change, and gives the check to run after it. */
export async function followModification(
  capture: Capture,
  probe: Probe,
  dml: Modification,
  target: Target,
): Promise<Check> {
  const { table } = target
  const effect: Effect = dml.verb === 'delete' ? 'delete' : assignedIn(target)
  const giveUp: Check = async () => capture.sweep(table, effect)
  const keys = await tuplesFrom(probe, selectionOf(dml, target))
  const moved = dml.verb === 'update' && keyMoves(target) ? await tuplesFrom(probe, selectionOf(dml, target, true)) : []
  if (!keys || !moved) return giveUp
  const all = among(table.key, [...keys, ...moved])
  const before = await capture.locate(probe, table, all)
  if (!before) return giveUp
  await capture.cascade(probe, table, effect, among(table.key, keys))
  return async (affected) => {
    // A row whose key went anywhere else is missing from the second count.
    const kept = moved.length === 0 || (await capture.locate(probe, table, all))?.length === before.length
    if (!kept || (dml.tables.length === 1 && affected > keys.length)) await giveUp(affected)
  }
}

/** Notes the rows that an INSERT or REPLACE is about to change, and gives the check to run after it. */
export async function followInsertion(
  capture: Capture,
  probe: Probe,
  sql: string,
  dml: Insertion,
  target: Target,
): Promise<Check> {
  const { table } = target
  const { verb } = dml
  const effect: Effect = verb === 'replace' ? 'delete' : assignedIn(target)
  const giveUp: Check = async () => capture.sweep(table, effect)
  if (table.key.length === 0) return giveUp
  const given = dml.columns ?? table.visible
  const positionOf = ({ name }: ColumnFacts): number => given.findIndex((each) => sameName(each, name))
  const conditions: Fragment[] = []

  const auto = table.autoIncrement
  if (auto) {
    const column = quoteName(auto.name)
    const highest = (await probe(joined([`SELECT COALESCE(MAX(${column}), 0) FROM ${table.source}`])))?.[0]?.[0]
    if (!highest) return giveUp
    const entry = capture.touch(table)
    if (entry.above === undefined || Number(highest) < Number(entry.above)) entry.above = highest
    if (verb === 'insert' && positionOf(auto) < 0) return async () => {}
    conditions.push(joined([`t.${column} > ${highest}`]))
  }

  // A row that is in the way is found by whichever unique key it clashes on.
  let unseen = false
  let offered = dml.rows?.length ?? 0
  for (const unique of verb === 'upsert' || verb === 'replace' ? table.uniques : [table.key]) {
    const positions = unique.map(positionOf)
    const mayClash = !unique.some(({ generated }) => generated === 'sequence' || generated === 'uuid')
    unseen ||= mayClash && positions.includes(-1)
    if (positions.includes(-1)) continue
    if (dml.rows) {
      const tuples = dml.rows.map((row) => positions.map((i) => fragmentOf(sql, row[i] ?? [])))
      const known = tuples.filter((values): values is Fragment[] => values.every((value) => value?.sql))
      unseen ||= mayClash && known.length < tuples.length
      const lists = known.map((values) => joined(values, ', '))
      conditions.push(oneOf(unique, lists))
    } else if (dml.query) {
      const aliases = positions.map((i) => `c${i}`)
      const keys = localKey(unique, aliases)
      const source = [`WITH understudy_source (${given.map((_, i) => `c${i}`).join()}) AS (`, dml.query, ')']
      const rows = (await probe(joined([...source, `SELECT ${keys} FROM understudy_source ${ROW_LIMIT}`]))) ?? []
      offered = rows.length
      const offeredKeys = rows.map(([hex]) => fromHex(hex))
      conditions.push(among(unique, offeredKeys))
    }
  }
  if (conditions.length === 0) return giveUp
  const where = joined(conditions, ' OR ')
  const before = verb === 'insert' ? [] : await capture.locate(probe, table, where)
  if (!before) return giveUp
  const rekeys = target.assignments.some(
    ({ column, echoes }) => !echoes && table.key.some(({ name }) => sameName(name, column)),
  )
  // The counts below cannot tell which of several rows was in the way, nor where its key went.
  if (rekeys || (before.length > 0 && unseen && verb !== 'ignore')) return giveUp
  if (before.length > 0) await capture.cascade(probe, table, effect, where)

  return async (affected) => {
    const after = await capture.locate(probe, table, where)
    const found = new Set([...(after ?? []), ...(keyMoves(target) ? [] : before)]).size
    const enough = {
      insert: found >= affected,
      ignore: found >= before.length + affected,
      upsert: offered > 0 && found >= offered,
      // It counts the rows that it deleted along with those that it inserted.
      replace: offered > 0 && found >= offered && offered + before.length >= affected,
    }
    if (!after || (affected > 0 && !enough[verb])) await giveUp(affected)
  }
}
