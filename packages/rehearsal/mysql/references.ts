import { createRequire } from 'node:module'
import { LRUCache } from 'lru-cache'
import type { From, Parser, Select } from 'node-sql-parser'
import { unlessThrown } from '../../runtime/unless-thrown.js'
import { nameIn, type Token, walk } from './tokens.js'

/** A table in a statement, and the name that the statement calls it by, in its own spelling. */
export interface Reference {
  database?: string
  name: string
  alias?: string
}

let parser: Parser | undefined
const parsedJoins = new LRUCache<string, From[] | false>({ max: 500, memoMethod: parseJoins })

export function loadParser(): Parser {
  parser ??= new (createRequire(import.meta.url)('node-sql-parser/build/mariadb.js').Parser)()
  return parser as Parser
}

/**
 * The tables in a list of joins, or undefined if node-sql-parser cannot read it. It rounds long numbers and knows only
 * some of the syntax, so it gets an outline with no literal, subquery or hint, and no SQL is made from its tree.
 */
export function referencesIn(tokens: Token[]): Reference[] | undefined {
  const names: string[] = []
  const from = parsedJoins.memo(outline(tokens, names))
  if (!from) return undefined
  const restored = (name: string | null | undefined): string | undefined =>
    name?.replace(/^#(\d+)$/, (_, i) => names[i] as string)
  const references: Reference[] = []
  for (const each of from) {
    const { db, table, as } = each as { db?: string; table?: string; as?: string }
    if (table) references.push({ database: restored(db), name: restored(table) as string, alias: restored(as) })
    else if (!as) return undefined
  }
  return references
}

/** Whatever could be the name of a table in it. */
export function possibleTablesIn(tokens: Token[]): Reference[] {
  const found: Reference[] = []
  let database: string | undefined
  walk(tokens, (token, next) => {
    if (token.kind !== 'word' && token.kind !== 'name' && token.text[0] !== '"') return
    if (next?.text !== '.') found.push({ database, name: nameIn(token) })
    database = next?.text === '.' ? nameIn(token) : undefined
  })
  return found
}

function outline(tokens: Token[], names: string[]): string {
  const words: string[] = []
  for (let i = 0; i < tokens.length; i++) {
    const token = tokens[i] as Token
    const { kind, keyword = '', inner, text } = token
    if (/^(USE|FORCE|IGNORE|PARTITION)$/.test(keyword)) while (tokens[i + 1] && !tokens[i]?.inner) i++
    else if (inner && /^(SELECT|WITH|VALUES)$/.test(inner[0]?.keyword ?? '')) words.push('(SELECT 0)')
    else if (inner) words.push(`(${outline(inner, names)})`)
    else if (kind === 'name' || text[0] === '"' || (kind === 'word' && !keyword))
      words.push(`\`#${names.push(nameIn(token)) - 1}\``)
    else if (kind === 'symbol' || kind === 'word') words.push({ STRAIGHT_JOIN: 'JOIN', NATURAL: '' }[keyword] ?? text)
    else words.push('0')
  }
  return words
    .join(' ')
    .replaceAll(' . ', '.')
    .replace(/(?<=[<>=!|&]) (?=[<>=|&])/g, '')
}

function parseJoins(joins: string): From[] | false {
  const select = unlessThrown(() => loadParser().astify(`SELECT 0 FROM ${joins}`, { database: 'mariadb' }) as Select)
  // Without a list, the caller takes every name for a table.
  return Array.isArray(select?.from) && select.from
}
