import type { Schema } from '../../database/mysql/catalogue.js'
import { followCode } from '../../database/stored-code.js'
import type { Reads } from '../../model/writes/prediction.js'
import type { StatementRunner } from '../dialect.js'
import { allKnown, type Condition, type ReadLog } from '../reads.js'
import { indexOfKeyword, nameIn, splitAt, type Token } from './tokens.js'

const AFTER_WHERE = ['GROUP', 'HAVING', 'WINDOW', 'ORDER', 'LIMIT', 'FOR', 'LOCK', 'INTO', 'RETURNING', 'ON']
const AFTER_TABLE =
  /^(WHERE|SET|ON|USING|(STRAIGHT_)?JOIN|INNER|CROSS|LEFT|RIGHT|NATURAL|USE|FORCE|IGNORE|PARTITION|FOR)$/
/** With one of these beside it, an AND may not join two conditions that must both hold. */
const BREAKS_CONJUNCTION = /^(OR|XOR|\||BETWEEN|CASE|:=)$/

interface Equality {
  qualifier?: string
  condition: Condition
}

/** Notes what a statement reads. Any name in it that is a table's is taken for that table. */
export function noteReads(log: ReadLog, statement: Token[], schema: Schema, runner: StatementRunner<unknown>): void {
  function textsOf([value, more]: Token[]): string[] | undefined {
    if (!value || more) return undefined
    if (value.position !== undefined) return runner.parameter(value.position)
    // Double quotes may make a name, and a backslash may be an escape.
    return /^([\d.]+|'[^\\]*')$/.test(value.text) ? [value.text.replace(/^'|'$/g, '')] : undefined
  }

  function equalitiesIn(where: Token[]): Equality[] {
    if (where[0]?.keyword === 'SELECT' || where.some(({ keyword, text }) => BREAKS_CONJUNCTION.test(keyword ?? text)))
      return []
    return splitAtKeywords(where, 'AND').flatMap((part): Equality[] => {
      if (part.length === 1) return part[0]?.inner ? equalitiesIn(part[0].inner) : []
      const [operator, value] = part.slice(-2) as [Token, Token?]
      const path = splitAt(part.slice(0, -2), '.')
      const list = operator?.keyword === 'IN' ? value?.inner : operator?.text === '=' && value && [value]
      if (!list || !path.every(([name, more]) => isName(name) && !more)) return []
      const [column = '', qualifier] = path.map(([name]) => nameIn(name)).reverse()
      return [{ qualifier, condition: [column, allKnown(splitAt(list, ',').map(textsOf))] }]
    })
  }

  function visit(query: Token[]): void {
    const fromAt = query[0]?.keyword === 'UPDATE' ? 0 : indexOfKeyword(query, 'FROM')
    const whereAt = indexOfKeyword(query, 'WHERE')
    const where = query.slice(whereAt + 1)
    const equalities = equalitiesIn(where.slice(0, indexOfKeyword(where, ...AFTER_WHERE)))
    const isInsert = /^(INSERT|REPLACE)$/.test(query[0]?.keyword ?? '')
    const sourceAt = isInsert
      ? query.findIndex(({ inner, keyword = '' }) => inner || /^(SELECT|SET)$/.test(keyword))
      : 0
    for (const [i, token] of query.entries()) {
      if (token.inner) visitAll(token.inner)
      const name = nameIn(token).toLowerCase()
      if (!isName(token) || !schema.names.has(name) || query[i + 1]?.text === '.') continue
      log.name(name)
      if (i < sourceAt) continue
      const next = query[query[i + 1]?.keyword === 'AS' ? i + 2 : i + 1]
      const alias = nameIn(isName(next) && !AFTER_TABLE.test(next?.keyword ?? '') ? next : token)
      const own = i > fromAt && i < whereAt ? equalities.filter(({ qualifier = alias }) => qualifier === alias) : []
      log.read(
        name,
        own.map(({ condition }) => condition),
      )
    }
  }

  function visitAll(tokens: Token[]): void {
    for (const query of splitAtKeywords(tokens, 'UNION', 'EXCEPT', 'INTERSECT')) visit(query)
  }

  visitAll(statement)
}

/** Adds what views, routines and triggers may have read, as far as the candidate's user may see their code. */
export async function withStoredCode(reads: Reads, schema: Schema): Promise<Reads> {
  const { mentioned, opaque } = await followCode(reads.names, async (names) =>
    names.flatMap((name) => schema.code.get(name) ?? []),
  )
  const indirect = [...schema.names].filter((name) => opaque || mentioned.has(name))
  return { ...reads, rows: [...reads.rows, ...indirect.map((table) => ({ table, where: [] }))] }
}

function isName(token: Token | undefined): boolean {
  return token?.kind === 'word' || token?.kind === 'name' || token?.text[0] === '"'
}

function splitAtKeywords(tokens: Token[], ...keywords: string[]): Token[][] {
  const parts: Token[][] = [[]]
  for (const token of tokens) {
    if (keywords.includes(token.keyword ?? '')) parts.push([])
    else parts.at(-1)?.push(token)
  }
  return parts
}
