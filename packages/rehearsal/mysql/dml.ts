import { type Fragment, fragmentOf } from './fragment.js'
import { possibleTablesIn, type Reference, referencesIn } from './references.js'
import { indexOfKeyword, nameIn, splitAt, type Token } from './tokens.js'

/** Each fragment here is absent if it cannot be evaluated a second time. */
export interface Assignment {
  qualifier?: string
  column: string
  value?: Fragment
  /** It gives the column the value that it has, or the one that an upsert offers for it. */
  echoes: boolean
}

export interface Insertion {
  verb: 'insert' | 'ignore' | 'upsert' | 'replace'
  tables: [Reference]
  columns?: string[]
  /** Its VALUES, or else its query. */
  rows?: Token[][][]
  query?: Fragment
  assignments: Assignment[]
}

export interface Modification {
  verb: 'update' | 'delete'
  /** Those that it may write. */
  tables: Reference[]
  assignments: Assignment[]
  /** Absent if its rows cannot be selected beforehand. */
  selection?: { with: Fragment; from: Fragment; where: Fragment; order: string[]; limit?: Fragment }
}

export type Dml = Insertion | Modification

const MODIFIERS = ['LOW_PRIORITY', 'HIGH_PRIORITY', 'DELAYED', 'QUICK', 'IGNORE', 'INTO']

/** Takes a statement apart at its clauses. Its verb is at `at`, after any WITH. */
export function dmlIn(sql: string, tokens: Token[], at: number): Dml {
  const verb = tokens[at]?.keyword
  let start = at + 1
  while (MODIFIERS.includes(tokens[start]?.keyword ?? '')) start++
  const body = tokens.slice(start, indexOfKeyword(tokens, 'RETURNING'))
  if (verb === 'UPDATE' || verb === 'DELETE') return modification(sql, tokens.slice(0, at), verb, body)
  const ignores = tokens.slice(at, start).some(({ keyword }) => keyword === 'IGNORE')
  return insertion(sql, verb === 'REPLACE' ? 'replace' : ignores ? 'ignore' : 'insert', body)
}

function insertion(sql: string, verb: Insertion['verb'], body: Token[]): Insertion {
  const qualified = body[1]?.text === '.'
  const table = { database: qualified ? nameIn(body[0]) : undefined, name: nameIn(body[qualified ? 2 : 0]) }
  const clash = body.findIndex(({ keyword }, i) => keyword === 'ON' && body[i + 1]?.keyword === 'DUPLICATE')
  const rest = body.slice(qualified ? 3 : 1, clash < 0 ? undefined : clash)
  const assignments = clash < 0 ? [] : assignmentsIn(sql, body.slice(clash + 4))
  const dml: Insertion = { verb: clash < 0 ? verb : 'upsert', tables: [table], assignments }
  if (rest[0]?.keyword === 'PARTITION') rest.splice(0, 2)
  const list = rest[0]?.inner
  if (list && !list[0]?.inner && !/^(SELECT|WITH)$/.test(list[0]?.keyword ?? '')) {
    if (list.length > 0) dml.columns = splitAt(list, ',').map((column) => nameIn(column.at(-1)))
    rest.shift()
  }
  const given = rest.slice(1, indexOfKeyword(rest, 'AS'))
  if (rest[0]?.keyword === 'SET') {
    const pairs = splitAt(given, ',').map(sidesOf)
    return { ...dml, columns: pairs.map(([left]) => nameIn(left.at(-1))), rows: [pairs.map(([, right]) => right)] }
  }
  if (!/^VALUES?$/.test(rest[0]?.keyword ?? '')) return { ...dml, query: fragmentOf(sql, rest) }
  return { ...dml, rows: given.flatMap(({ inner }) => (inner ? [splitAt(inner, ',')] : [])) }
}

function modification(sql: string, prefix: Token[], verb: 'UPDATE' | 'DELETE', body: Token[]): Modification {
  const whereAt = indexOfKeyword(body, 'WHERE', 'ORDER', 'LIMIT')
  const limitAt = indexOfKeyword(body, 'ORDER', 'LIMIT')
  const head = body.slice(0, whereAt)
  const setAt = indexOfKeyword(head, 'SET')
  const { joins, named } = verb === 'UPDATE' ? { joins: head.slice(0, setAt), named: undefined } : deletion(head)
  const references = referencesIn(joins)
  const isNamed = ({ name, alias = name }: Reference): boolean => named?.includes(alias.toLowerCase()) ?? true
  const dml: Modification = {
    verb: verb === 'UPDATE' ? 'update' : 'delete',
    tables: references?.filter(isNamed) ?? possibleTablesIn(joins),
    assignments: assignmentsIn(sql, head.slice(setAt + 1)),
  }
  // The names of common table expressions may be followed by parentheses, as those of functions are.
  const common = { sql: sql.slice(prefix[0]?.start ?? 0, prefix.at(-1)?.end ?? 0), positions: [] }
  const definitions = prefix.filter((_, i) => prefix[i - 1]?.keyword === 'AS')
  const [defined, from, where] = [definitions, joins, body.slice(whereAt, limitAt)].map((part) => fragmentOf(sql, part))
  if (!references || !defined || !from || !where) return dml
  const tail = body.slice(limitAt)
  const sorted = splitAt(tail.slice(2, indexOfKeyword(tail, 'LIMIT')), ',').map((term) =>
    term.slice(0, indexOfKeyword(term, 'ASC', 'DESC')),
  )
  const order = sorted.flatMap((term) => columnIn(term) ?? [])
  return {
    ...dml,
    selection: { with: { ...common, positions: defined.positions }, from, where, order, limit: fragmentOf(sql, tail) },
  }
}

/** Reads `FROM t`, `t, u FROM joins` and `FROM t, u USING joins`. */
function deletion(head: Token[]): { joins: Token[]; named?: string[] } {
  const fromAt = indexOfKeyword(head, 'FROM')
  const splitsAt = fromAt > 0 ? fromAt : indexOfKeyword(head, 'USING')
  if (splitsAt === head.length) return { joins: head.slice(1) }
  const targets = splitAt(head.slice(fromAt > 0 ? 0 : 1, splitsAt), ',')
  const named = targets.map((target) => nameIn(target.findLast(({ kind }) => kind !== 'symbol')).toLowerCase())
  return { joins: head.slice(splitsAt + 1), named }
}

/** Undefined unless the expression is just a column. */
function columnIn(term: Token[]): string | undefined {
  return term.length === 1 || (term.length === 3 && term[1]?.text === '.') ? nameIn(term.at(-1)) : undefined
}

export function sidesOf(assignment: Token[]): [left: Token[], right: Token[]] {
  const at = assignment.findIndex(({ text }) => text === '=' || text === ':=')
  return at < 0 ? [assignment, []] : [assignment.slice(0, at), assignment.slice(at + 1)]
}

function assignmentsIn(sql: string, tokens: Token[]): Assignment[] {
  return (tokens.length > 0 ? splitAt(tokens, ',') : []).map(sidesOf).map(([left, right]) => ({
    qualifier: left.length > 2 ? nameIn(left.at(-3)) : undefined,
    column: nameIn(left.at(-1)),
    value: fragmentOf(sql, right),
    echoes: columnIn(unwrapped(right)) === nameIn(left.at(-1)),
  }))
}

/** The argument of VALUES() or LAST_INSERT_ID(), or else the expression itself. */
function unwrapped(term: Token[]): Token[] {
  return /^(VALUES?|LAST_INSERT_ID)$/.test(term[0]?.keyword ?? '') && term.length === 2 ? (term[1]?.inner ?? []) : term
}
