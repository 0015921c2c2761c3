import type { InsertStmt, Node, RangeVar, UpdateStmt } from 'libpg-query'
import { deparseSync } from 'pgsql-deparser'
import { quoteName } from '../../database/postgres/row-text.js'
import { findAll, stringsOf } from './tree.js'

/** A table that a statement writes. */
export interface Target {
  /** The table's name, and the name that the statement knows it by, both quoted. */
  name: string
  alias: string
  verb: 'insert' | 'upsert' | 'update' | 'delete' | 'merge' | 'truncate'
  /** Columns of existing rows that may get another value. */
  assigned: string[]
  /** What joins one more returned column to the statement's text. Absent where none can be added unnoticed. */
  returning?: ' RETURNING' | ','
  /** For an UPDATE or DELETE whose rows a SELECT is sure to find: that SELECT. */
  selection?: () => Selection
}

export interface Selection {
  /** A SELECT of `SELECTED`, which the caller replaces with what it wants to know of each row. */
  sql: string
  /** The positions of the statement's parameters that it uses. */
  positions: number[]
}

export const SELECTED = 'understudy_selected'

/** The tables that a statement writes, those of its CTEs included. */
export function targetsOf(node: Node): Target[] {
  if ('TruncateStmt' in node) return findAll(node, 'RangeVar').map((relation) => target(relation, 'truncate'))
  // PREPARE only mentions its statement.
  if ('PrepareStmt' in node) return []
  const top = Object.values(node)[0]
  const returning = (statement: InsertStmt | UpdateStmt): Target['returning'] => {
    if (statement !== top) return undefined
    return statement.returningClause ? ',' : ' RETURNING'
  }
  const inserts = findAll(node, 'InsertStmt')
  const updates = findAll(node, 'UpdateStmt')
  const deletes = findAll(node, 'DeleteStmt')
  const merges = findAll(node, 'MergeStmt')
  const alone = [inserts, updates, deletes, merges].flat().length === 1
  const existing = (statement: UpdateStmt, verb: Target['verb'], fromClause: Node[] | undefined): Target => {
    const picking = { ...statement, fromClause }
    let selection: Selection | undefined
    return {
      ...target(statement.relation, verb),
      assigned: assignments(statement.targetList).map(({ name }) => name),
      returning: returning(statement),
      selection:
        alone && statement === top && isRepeatable(picking) ? () => (selection ??= selectionOf(picking)) : undefined,
    }
  }
  return [
    ...inserts.map((insert) => ({ ...insertTarget(insert), returning: returning(insert) })),
    ...updates.map((update) => existing(update, 'update', update.fromClause)),
    ...deletes.map((each) => existing(each, 'delete', each.usingClause)),
    ...merges.map((merge) => target(merge.relation, 'merge')),
  ]
}

function target({ schemaname, relname = '', alias }: RangeVar = {}, verb: Target['verb']): Target {
  const name = [schemaname ?? [], relname].flat().map(quoteName).join('.')
  return { name, alias: quoteName(alias?.aliasname ?? relname), verb, assigned: [] }
}

function insertTarget({ relation, onConflictClause: conflict }: InsertStmt): Target {
  if (conflict?.action !== 'ONCONFLICT_UPDATE') return target(relation, 'insert')
  const matched = findAll(conflict.infer, 'IndexElem').map(({ name }) => name)
  // ORMs write `ON CONFLICT (id) DO UPDATE SET id = excluded.id`, which changes nothing.
  const assigned = assignments(conflict.targetList)
    .filter(({ name, from }) => !(matched.includes(name) && from === `excluded.${name}`))
    .map(({ name }) => name)
  return { ...target(relation, 'upsert'), assigned }
}

function assignments(list: Node[] = []): { name: string; from: string }[] {
  return list.flatMap((node) => {
    if (!('ResTarget' in node)) return []
    const { name = '', val } = node.ResTarget
    return { name, from: val && 'ColumnRef' in val ? stringsOf(val.ColumnRef.fields).join('.') : '' }
  })
}

/** Whether a second evaluation must pick the same rows, and can have no effect of its own. */
function isRepeatable({ withClause, fromClause, whereClause }: UpdateStmt): boolean {
  const parts = [withClause, fromClause, whereClause]
  const types = ['FuncCall', 'CurrentOfExpr', 'RangeTableSample', 'LockingClause'] as const
  const picksSome = findAll(parts, 'SelectStmt').some((select) => select.limitCount || select.limitOffset)
  return !picksSome && types.every((type) => findAll(parts, type).length === 0)
}

function selectionOf({ relation = {}, withClause, fromClause = [], whereClause }: UpdateStmt): Selection {
  const select: Node = structuredClone({
    SelectStmt: {
      targetList: [{ ResTarget: { val: { ColumnRef: { fields: [{ String: { sval: SELECTED } }] } } } }],
      fromClause: [{ RangeVar: relation }, ...fromClause],
      whereClause,
      withClause,
      limitOption: 'LIMIT_OPTION_DEFAULT',
      op: 'SETOP_NONE',
    },
  })
  const renumbered = new Map<number, number>()
  for (const param of findAll(select, 'ParamRef')) {
    const position = (param.number as number) - 1
    if (!renumbered.has(position)) renumbered.set(position, renumbered.size + 1)
    param.number = renumbered.get(position)
  }
  return { sql: deparseSync(select, { pretty: false }), positions: [...renumbered.keys()] }
}
