import type { Table } from '../../database/mysql/catalogue.js'
import { arrayOf, imageOf, literalOf, localTextOf, quoteName } from '../../database/mysql/row-text.js'
import { JOURNAL_PREFIX } from '../../database/mysql/schema-parts.js'
import type { TextRow } from '../../database/run.js'
import { type Effect, effectOn } from '../../journal/mysql/cascades.js'
import { ROW_LIMIT } from '../../journal/mysql/reselect.js'
import { type ColumnFacts, MAX_CHANGED_ROWS, type Unfollowed } from '../../model/writes/row-change.js'
import { tooManyRows } from '../postgres/capture.js'
import { type Fragment, joined } from './fragment.js'

/** Runs a SELECT beside a statement, with that statement's parameters. Undefined if the server refuses it. */
export type Probe = (query: Fragment) => Promise<TextRow[] | undefined>

/** What is known of where one table was written. */
export interface Located {
  /** JSON arrays of the keys' text. */
  keys: Set<string>
  /** Its highest AUTO_INCREMENT value before the rehearsal. New rows, legacy's too, lie above it. */
  above?: string
  /** No key leads to some of its changes, so all of it has to be read. */
  swept: boolean
}

/**
 * Statement capture only collects the keys of rows that may have been touched. The rehearsal sees one snapshot, so
 * selecting them before and after its rollback gives exact images, and a key too many does no harm.
 */
export interface Capture {
  located: Map<Table, Located>
  unfollowed: Unfollowed[]
  touch(table: Table): Located
  /** Notes the rows `t` of `table` that meet a condition, and gives their keys. */
  locate(probe: Probe, table: Table, where: Fragment): Promise<string[] | undefined>
  /** Notes the rows that foreign keys will write when the rows that meet a condition undergo `effect`. */
  cascade(probe: Probe, table: Table, effect: Effect, where: Fragment): Promise<void>
  sweep(table: Table, effect: Effect): void
}

export function startCapture(): Capture {
  const located = new Map<Table, Located>()
  const unfollowed: Unfollowed[] = []

  function touch(table: Table): Located {
    const known = located.get(table)
    if (known) return known
    const entry = { keys: new Set<string>(), swept: table.key.length === 0 }
    located.set(table, entry)
    for (const { name } of table.triggers) {
      if (!name.startsWith(JOURNAL_PREFIX)) unfollowed.push({ kind: 'trigger', name: `${name} on ${table.facts.name}` })
    }
    return entry
  }

  function sweep(table: Table, effect: Effect, visited = new Set<object>()): void {
    touch(table).swept = true
    for (const child of table.children) {
      const next = effectOn(child, effect)
      if (next && !visited.has(child)) sweep(child.table, next, visited.add(child))
    }
  }

  async function locate(probe: Probe, table: Table, where: Fragment): Promise<string[] | undefined> {
    const { keys } = touch(table)
    if (table.key.length === 0) return undefined
    const rows = await probe(
      joined([`SELECT HEX(${imageOf(table.key, 't')}) FROM ${table.source} t WHERE`, where, ROW_LIMIT]),
    )
    const found = rows?.map(([hex]) => fromHex(hex))
    for (const key of found ?? []) keys.add(key)
    if (keys.size > 2 * MAX_CHANGED_ROWS) throw tooManyRows()
    return found
  }

  async function cascade(
    probe: Probe,
    table: Table,
    effect: Effect,
    where: Fragment,
    seen = new Set<string>(),
  ): Promise<void> {
    for (const child of table.children) {
      const next = effectOn(child, effect)
      if (!next) continue
      const { key, source, facts } = child.table
      const pairs = child.columns.map(
        (name, i) => `c.${quoteName(name)} = t.${quoteName(child.references[i] as string)}`,
      )
      const followable = key.length > 0 && (next === 'delete' || !next.some((name) => facts.key.includes(name)))
      const selected = followable ? localKey(key, columnsOf(key, 'c')) : '1'
      const select = `SELECT DISTINCT ${selected} FROM ${table.source} t, ${source} c WHERE ${pairs.join(' AND ')} AND (`
      const rows = await probe(joined([select, where, `) ${ROW_LIMIT}`]))
      if (rows?.length === 0) continue
      if (!rows || !followable) {
        sweep(child.table, next)
        continue
      }
      const fresh = rows.map(([hex]) => fromHex(hex)).filter((each) => !seen.has(`${facts.name} ${next} ${each}`))
      if (fresh.length === 0) continue
      for (const each of fresh) seen.add(`${facts.name} ${next} ${each}`)
      const children = among(key, fresh)
      if (await locate(probe, child.table, children)) await cascade(probe, child.table, next, children, seen)
      else sweep(child.table, next)
    }
  }

  return { located, unfollowed, touch, locate, cascade, sweep }
}

export function fromHex(hex: string | null | undefined): string {
  return Buffer.from(hex ?? '', 'hex').toString()
}

export function columnsOf(columns: ColumnFacts[], alias: string): string[] {
  return columns.map(({ name }) => `${alias}.${quoteName(name)}`)
}

/** Gives values for these columns in the form that `among` takes, in hexadecimal to pass any character set. */
export function localKey(columns: ColumnFacts[], values: string[]): string {
  return `HEX(${arrayOf(columns.map((column, i) => localTextOf(column, values[i] as string)))})`
}

/** The condition that these columns of `t` hold one of the tuples, each a JSON array of text. */
export function among(columns: ColumnFacts[], tuples: string[]): Fragment {
  const literals = (tuple: string): string =>
    JSON.parse(tuple)
      .map((text: string | null, i: number) => literalOf(columns[i] as ColumnFacts, text))
      .join(', ')
  return oneOf(columns, tuples.map(literals))
}

/** The condition that these columns of `t` hold one of the tuples, each a list of SQL expressions. */
export function oneOf(columns: ColumnFacts[], tuples: (Fragment | string)[]): Fragment {
  if (tuples.length === 0) return joined(['FALSE'])
  return joined([`(${columnsOf(columns, 't').join(', ')}) IN ((`, joined(tuples, '), ('), '))'], '')
}
