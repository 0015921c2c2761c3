import type { Child, Table } from '../../database/mysql/catalogue.js'
import { quoteName } from '../../database/mysql/row-text.js'

/** Every path is a join in a trigger, so a foreign key that leads back to its own table has to end somewhere. */
const MAX_REPEATS = 3
const MAX_PATHS = 64

/** What happens to a row: it is deleted, or these columns are assigned. */
export type Effect = 'delete' | string[]

/** What a foreign key then does to the rows that refer to it, if anything. */
export function effectOn({ columns, references, onDelete, onUpdate }: Child, effect: Effect): Effect | undefined {
  const rule = effect === 'delete' ? onDelete : references.some((name) => effect.includes(name)) && onUpdate
  if (rule === 'CASCADE') return effect === 'delete' ? effect : columns
  return rule === 'SET NULL' ? columns : undefined
}

/** The rows that one chain of foreign keys reaches from a trigger's `OLD` row. */
export interface Path {
  table: Table
  alias: string
  /** What follows FROM, and the conditions. */
  sources: string[]
  conditions: string[]
  /** Their new values. Absent if they are deleted. */
  assigned?: Map<string, string>
  keys: Child[]
  /** The chain is followed no further, so any row here is a gap in the journal. */
  beyond: boolean
}

/** The actions of foreign keys fire no triggers, so the parent's trigger has to log what they are about to do. */
export function cascadePaths(table: Table, event: 'DELETE' | 'UPDATE'): Path[] {
  const updated = new Map(table.facts.columns.map(({ name }) => [name, `NEW.${quoteName(name)}`]))
  const assigned = event === 'UPDATE' ? updated : undefined
  const paths: Path[] = [{ table, alias: 'OLD', sources: [], conditions: [], assigned, keys: [], beyond: false }]
  for (const parent of paths) {
    for (const child of parent.beyond ? [] : parent.table.children) {
      const effect = effectOn(child, parent.assigned ? [...parent.assigned.keys()] : 'delete')
      if (effect) paths.push(extend(parent, child, effect, paths.length > MAX_PATHS))
    }
  }
  return paths.slice(1)
}

function extend(parent: Path, child: Child, effect: Effect, crowded: boolean): Path {
  const alias = `c${parent.keys.length}`
  const olds = child.references.map((name) => `${parent.alias}.${quoteName(name)}`)
  const news = child.references.map((name, i) => parent.assigned?.get(name) ?? (olds[i] as string))
  const conditions = child.columns.map((name, i) => `${alias}.${quoteName(name)} = ${olds[i]}`)
  // A change of letter case is a change to InnoDB, even where the collation sees none.
  const bytes = (values: string[]): string => values.map((value) => `CAST(${value} AS BINARY)`).join(', ')
  if (parent.assigned) conditions.unshift(`NOT ((${bytes(olds)}) <=> (${bytes(news)}))`)
  const follows = parent.assigned && child.onUpdate === 'CASCADE'
  return {
    table: child.table,
    alias,
    sources: [...parent.sources, `${quoteName(child.table.name)} ${alias}`],
    conditions: [...parent.conditions, ...conditions],
    assigned:
      effect === 'delete'
        ? undefined
        : new Map(effect.map((name, i) => [name, follows ? (news[i] as string) : 'NULL'])),
    keys: [...parent.keys, child],
    beyond: crowded || parent.keys.filter((key) => key === child).length >= MAX_REPEATS,
  }
}
