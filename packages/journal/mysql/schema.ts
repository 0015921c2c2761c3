import { createHash } from 'node:crypto'
import { columnsNamed, type Schema, type Table } from '../../database/mysql/catalogue.js'
import { CLOCK, imageOf, quoteName, quoteText } from '../../database/mysql/row-text.js'
import { JOURNAL_PREFIX } from '../../database/mysql/schema-parts.js'
import { entryOf } from '../../runtime/maps.js'
import { cascadePaths, type Path } from './cascades.js'

export const LOG = `${JOURNAL_PREFIX}log`
export const SWITCH = `${JOURNAL_PREFIX}switch`
/** The names of the journal's triggers. MySQL shows triggers only to users who may create them. */
export const MANIFEST = `${JOURNAL_PREFIX}triggers`

export const ARMED = `(SELECT MAX(armed_until) FROM ${SWITCH}) > ${CLOCK}`

// The switch is MyISAM because reading an InnoDB table would lock it, or fix the snapshot of the application's
// transaction early. Rows are only appended, which does not wait for readers. The log has no AUTO_INCREMENT, whose
// lock would make the applications' statements queue.
export const CREATE_JOURNAL = [
  `CREATE TABLE IF NOT EXISTS ${SWITCH} (armed_until BIGINT PRIMARY KEY) ENGINE = MyISAM`,
  `CREATE TABLE IF NOT EXISTS ${MANIFEST} (name VARCHAR(64) PRIMARY KEY) ENGINE = InnoDB`,
  `CREATE TABLE IF NOT EXISTS ${LOG} (at BIGINT, id BIGINT UNSIGNED, connection BIGINT UNSIGNED NOT NULL,
    role VARCHAR(384) NOT NULL, relation VARCHAR(64) NOT NULL, cause BIGINT UNSIGNED, path INT NOT NULL,
    old_row LONGTEXT, new_row LONGTEXT, PRIMARY KEY (at, id)) ENGINE = InnoDB CHARSET = utf8mb4 COLLATE = utf8mb4_bin`,
]

export function isInstalled({ journal }: Schema): boolean {
  return [LOG, SWITCH, MANIFEST].every((name) => journal.has(name))
}

export interface Trigger {
  name: string
  sql: string
}

const planned = new WeakMap<Table, Trigger[]>()

/** A trigger lists columns and foreign keys. Its name has a digest of them, so one that a migration outdated shows. */
export function triggersFor(table: Table): Trigger[] {
  return entryOf(planned, table, () =>
    definitions(table).map((definition) => {
      const name = JOURNAL_PREFIX + createHash('sha256').update(definition).digest('hex').slice(0, 24)
      return { name, sql: `CREATE TRIGGER ${name} ${definition}` }
    }),
  )
}

export function journalTriggersOn({ triggers }: Table): Table['triggers'] {
  return triggers.filter(({ name }) => name.startsWith(JOURNAL_PREFIX))
}

/** Whether it has the triggers that it needs and no outdated one, and has had them since the time `since`. */
export function isCovered(table: Table, since = Number.POSITIVE_INFINITY): boolean {
  const present = journalTriggersOn(table)
  const needed = triggersFor(table)
  const has = ({ name }: Trigger): boolean => present.some((each) => each.name === name && each.created <= since)
  return present.length === needed.length && needed.every(has)
}

function definitions(table: Table): string[] {
  const [before, after] = ['OLD', 'NEW'].map((alias) => imageOf(table.facts.columns, alias))
  // It ties the entries of a cascade to that of the row which set it off.
  const cause = `CONV(LEFT(MD5(${before}), 16), 16, 10)`
  const define = (when: string, body: string, condition = ''): string =>
    // A migration that drops a column or a child table must not make the applications' writes fail.
    `${when} ON ${quoteName(table.name)} FOR EACH ROW BEGIN
      DECLARE EXIT HANDLER FOR 1054, 1146 ${entry(table, 'NULL, 0, NULL, NULL')};
      IF ${condition}${ARMED} THEN ${body}; END IF; END`
  return [
    define('AFTER INSERT', entry(table, `NULL, 0, NULL, ${after}`)),
    ...(['UPDATE', 'DELETE'] as const).flatMap((event) => {
      const cascades = cascadePaths(table, event).map((path, i) => cascadeEntry(path, `${cause}, ${i + 1}`))
      const values = `${cascades.length > 0 ? cause : 'NULL'}, 0, ${before}, ${event === 'UPDATE' ? after : 'NULL'}`
      const ahead =
        cascades.length > 0 ? [define(`BEFORE ${event}`, cascades.join('; '), '@@foreign_key_checks AND ')] : []
      const logged = entry(table, values)
      return [...ahead, define(`AFTER ${event}`, event === 'UPDATE' ? unlessIgnored(table, logged) : logged)]
    }),
  ]
}

/** MariaDB also fires the trigger for a row that UPDATE IGNORE left alone because a key forbade the change. */
function unlessIgnored({ name, key, uniques, facts, children }: Table, body: string): string {
  const keyed = new Set([
    ...uniques.flat().map((column) => column.name),
    ...facts.foreignKeys.flatMap(({ columns }) => columns),
    ...children.flatMap(({ references }) => references),
  ])
  if (keyed.size === 0) return body
  const same = (columns: string[], a: string, b: string): string =>
    columns.map((column) => `${a}.${quoteName(column)} <=> ${b}.${quoteName(column)}`).join(' AND ')
  const image = (alias: string): string => `MD5(${imageOf(columnsNamed(facts, [...keyed]), alias)})`
  const exists = (where: string): string =>
    `EXISTS (SELECT 1 FROM ${quoteName(name)} t WHERE ${where} LOCK IN SHARE MODE)`
  const applied =
    key.length > 0
      ? `NOT ${exists(`${same(facts.key, 't', 'OLD')} AND ${image('t')} = ${image('OLD')}`)}`
      : exists(
          `${same([...keyed], 't', 'NEW')} AND MD5(${imageOf(facts.columns, 't')}) = MD5(${imageOf(facts.columns, 'NEW')})`,
        )
  return `IF ${image('OLD')} = ${image('NEW')} THEN ${body}; ELSEIF ${applied} THEN ${body}; END IF`
}

function entry({ name }: Table, values: string, from?: string): string {
  const all = `${CLOCK}, UUID_SHORT(), CONNECTION_ID(), USER(), ${quoteText(name)}, ${values}`
  return `INSERT INTO ${LOG} ${from ? `SELECT ${all} FROM ${from}` : `VALUES (${all})`}`
}

function cascadeEntry({ table, alias, sources, conditions, assigned, beyond }: Path, origin: string): string {
  const { columns } = table.facts
  const rows = beyond
    ? 'NULL, NULL'
    : `${imageOf(columns, alias)}, ${assigned ? imageOf(columns, alias, assigned) : 'NULL'}`
  // The cascade acts on the latest rows, which only a locking read sees.
  const from = `${sources.join(', ')} WHERE ${conditions.join(' AND ')} LOCK IN SHARE MODE`
  return entry(table, `${origin}, ${rows}`, from)
}
