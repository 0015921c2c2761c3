import type { Node, RangeVar } from 'libpg-query'
import type { StatementRunner } from '../dialect.js'
import { allKnown, type Condition, type ReadLog } from '../reads.js'
import { stringsOf } from './tree.js'

/** An array of words and numbers, as text. */
const SIMPLE_ARRAY = /^\{(?:(?:[\w-]+|"[\w-]+")(?:,|(?=\}$)))*\}$/

/** `column = value`, `column IN (values)` or `column = ANY (array)`. */
interface Equality {
  qualifier?: string
  column: string
  values: Node[]
  isArray: boolean
}

/** A table or view in a statement. The target of an INSERT has no `equalities`, since it is not read. */
export interface Reference {
  name: string
  equalities?: Equality[]
}

/** The parts that SELECT, UPDATE and DELETE have, under whichever node they stand. */
interface Clauses {
  relation?: RangeVar
  fromClause?: Node[]
  usingClause?: Node[]
  whereClause?: Node
}

/** Every table that a statement names, with the equalities that the WHERE of its own query demands of its rows. */
export function referencesIn(statement: Node): Reference[] {
  const references: Reference[] = []
  const narrowed = new Map<RangeVar | undefined, Equality[] | undefined>()
  function visit(node: unknown): void {
    if (typeof node !== 'object' || node === null) return
    const { relname, InsertStmt: insert } = node as RangeVar & { InsertStmt?: Clauses }
    if (relname) references.push({ name: relname, equalities: narrowed.has(node) ? narrowed.get(node) : [] })
    if (insert) narrowed.set(insert.relation, undefined)
    const { relation, fromClause = [], usingClause = [], whereClause } = node as Clauses
    if (whereClause) {
      const equalities = equalitiesIn(whereClause)
      for (const table of [...(relation ? [relation] : []), ...[...fromClause, ...usingClause].flatMap(tablesIn)]) {
        const { aliasname = table.relname, colnames } = table.alias ?? {}
        if (!colnames)
          narrowed.set(
            table,
            equalities.filter(({ qualifier = aliasname }) => qualifier === aliasname),
          )
      }
    }
    // FOR UPDATE OF names tables again, and reads nothing more.
    for (const [key, child] of Object.entries(node)) if (key !== 'lockingClause') visit(child)
  }
  visit(statement)
  return references
}

function tablesIn(item: Node | undefined): RangeVar[] {
  if (item && 'RangeVar' in item) return [item.RangeVar]
  return item && 'JoinExpr' in item ? [item.JoinExpr.larg, item.JoinExpr.rarg].flatMap(tablesIn) : []
}

function equalitiesIn(condition: Node): Equality[] {
  if ('BoolExpr' in condition) {
    const { boolop, args = [] } = condition.BoolExpr
    return boolop === 'AND_EXPR' ? args.flatMap(equalitiesIn) : []
  }
  if (!('A_Expr' in condition)) return []
  const { kind = '', name, lexpr, rexpr } = condition.A_Expr
  if (!['AEXPR_OP', 'AEXPR_IN', 'AEXPR_OP_ANY'].includes(kind) || stringsOf(name).join() !== '=') return []
  if (!lexpr || !rexpr || !('ColumnRef' in lexpr)) return []
  const [column = '', qualifier] = stringsOf(lexpr.ColumnRef.fields).reverse()
  const values = 'List' in rexpr ? (rexpr.List.items ?? []) : [rexpr]
  return [{ qualifier, column, values, isArray: kind === 'AEXPR_OP_ANY' }]
}

/** Notes what a statement reads with the parameters that `runner` has. */
export function noteReads(log: ReadLog, references: Reference[], runner: StatementRunner<unknown>): void {
  function textsOf(value: Node | undefined): string[] | undefined {
    if (!value) return undefined
    if ('TypeCast' in value) return textsOf(value.TypeCast.arg)
    if ('ParamRef' in value) return runner.parameter((value.ParamRef.number ?? 0) - 1)
    if (!('A_Const' in value)) return undefined
    const { ival, fval, sval } = value.A_Const
    // The tree leaves out a zero and an empty text.
    const text = ival ? String(ival.ival ?? 0) : sval ? (sval.sval ?? '') : fval?.fval
    return text === undefined ? undefined : [text]
  }
  function conditionOf({ column, values, isArray }: Equality): Condition {
    const texts = allKnown(values.map(textsOf))
    return [column, isArray && texts ? allKnown(texts.map(itemsOf)) : texts]
  }
  for (const { name, equalities } of references) {
    if (equalities) log.read(name, equalities.map(conditionOf))
    else log.name(name)
  }
}

function itemsOf(array: string): string[] | undefined {
  return SIMPLE_ARRAY.test(array) ? (array.match(/[\w-]+/g) ?? []) : undefined
}
