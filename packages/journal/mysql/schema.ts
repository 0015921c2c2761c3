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

/** A row of the manifest, and the trigger that deleting it fires. */
export const PROBE = `${JOURNAL_PREFIX}probe`
export const PROBE_PASSED = 'The journal works'

/** It does what the other triggers do, as the same user, but catches no error. Its own error then undoes the statement. */
export const CREATE_PROBE = `CREATE TRIGGER ${PROBE} BEFORE DELETE ON ${MANIFEST} FOR EACH ROW
  IF OLD.name = '${PROBE}' THEN
    IF ${ARMED} THEN BEGIN END; END IF;
    ${entry({ name: MANIFEST }, '1, 1, OLD.name, OLD.name')};
    SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = '${PROBE_PASSED}';
  END IF`

export function isInstalled({ journal }: Schema): boolean {
  return [LOG, SWITCH, MANIFEST].every((name) => journal.has(name))
}

export interface Trigger {
  name: string
  sql: string
}

/** What differs between the triggers of two releases. */
export interface Edition {
  digest(text: string): string
  /** A trigger's statements. `gap` logs that a row was written whose values are unknown. */
  guard(condition: string, body: string, gap: string): string
  planned: WeakMap<Table, Trigger[]>
}

// Neither a migration nor a missing part of the journal may make the applications' writes fail.
const CURRENT: Edition = {
  digest: (text) => `SHA2(${text}, 256)`,
  guard: (condition, body, gap) => `DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN END;
      IF ${condition} THEN BEGIN DECLARE EXIT HANDLER FOR SQLEXCEPTION ${gap}; ${body}; END; END IF;`,
  planned: new WeakMap(),
}

/** The triggers of release 0.1 are recognised by their names, and so by their exact text. */
const RELEASED: Edition = {
  digest: (text) => `MD5(${text})`,
  guard: (condition, body, gap) => `DECLARE EXIT HANDLER FOR 1054, 1146 ${gap};
      IF ${condition} THEN ${body}; END IF;`,
  planned: new WeakMap(),
}

export const EDITIONS = [CURRENT, RELEASED]

/** A trigger lists columns and foreign keys. Its name has a digest of them, so one that a migration outdated shows. */
export function triggersFor(table: Table, edition = CURRENT): Trigger[] {
  return entryOf(edition.planned, table, () =>
    definitions(table, edition).map((definition) => {
      const name = JOURNAL_PREFIX + createHash('sha256').update(definition).digest('hex').slice(0, 24)
      return { name, sql: `CREATE TRIGGER ${name} ${definition}` }
    }),
  )
}

export function journalTriggersOn({ triggers }: Table): Table['triggers'] {
  return triggers.filter(({ name }) => name.startsWith(JOURNAL_PREFIX))
}

/** Whether it has the triggers that it needs and no stale one, and has had them since the time `since`. */
export function isCovered(table: Table, since = Number.POSITIVE_INFINITY): boolean {
  return EDITIONS.some((edition) => hasTriggers(table, edition, since))
}

/** Whether it is covered, by this release's triggers. */
export function isCurrent(table: Table): boolean {
  return hasTriggers(table, CURRENT, Number.POSITIVE_INFINITY)
}

function hasTriggers(table: Table, edition: Edition, since: number): boolean {
  const present = journalTriggersOn(table)
  const needed = triggersFor(table, edition)
  const has = ({ name }: Trigger): boolean => present.some((each) => each.name === name && each.created <= since)
  return present.length === needed.length && needed.every(has)
}

function definitions(table: Table, { digest, guard }: Edition): string[] {
  const [before = '', after] = ['OLD', 'NEW'].map((alias) => imageOf(table.facts.columns, alias))
  // It ties the entries of a cascade to that of the row which set it off.
  const cause = `CONV(LEFT(${digest(before)}, 16), 16, 10)`
  const define = (when: string, body: string, condition = ''): string =>
    `${when} ON ${quoteName(table.name)} FOR EACH ROW BEGIN
      ${guard(condition + ARMED, body, entry(table, 'NULL, 0, NULL, NULL'))} END`
  return [
    define('AFTER INSERT', entry(table, `NULL, 0, NULL, ${after}`)),
    ...(['UPDATE', 'DELETE'] as const).flatMap((event) => {
      const cascades = cascadePaths(table, event).map((path, i) => cascadeEntry(path, `${cause}, ${i + 1}`))
      const values = `${cascades.length > 0 ? cause : 'NULL'}, 0, ${before}, ${event === 'UPDATE' ? after : 'NULL'}`
      const ahead =
        cascades.length > 0 ? [define(`BEFORE ${event}`, cascades.join('; '), '@@foreign_key_checks AND ')] : []
      const logged = entry(table, values)
      return [...ahead, define(`AFTER ${event}`, event === 'UPDATE' ? unlessIgnored(table, logged, digest) : logged)]
    }),
  ]
}

/** MariaDB also fires the trigger for a row that UPDATE IGNORE left alone because a key forbade the change. */
function unlessIgnored(
  { name, key, uniques, facts, children }: Table,
  body: string,
  digest: Edition['digest'],
): string {
  const keyed = new Set([
    ...uniques.flat().map((column) => column.name),
    ...facts.foreignKeys.flatMap(({ columns }) => columns),
    ...children.flatMap(({ references }) => references),
  ])
  if (keyed.size === 0) return body
  const same = (columns: string[], a: string, b: string): string =>
    columns.map((column) => `${a}.${quoteName(column)} <=> ${b}.${quoteName(column)}`).join(' AND ')
  const image = (alias: string): string => digest(imageOf(columnsNamed(facts, [...keyed]), alias))
  const exists = (where: string): string =>
    `EXISTS (SELECT 1 FROM ${quoteName(name)} t WHERE ${where} LOCK IN SHARE MODE)`
  const applied =
    key.length > 0
      ? `NOT ${exists(`${same(facts.key, 't', 'OLD')} AND ${image('t')} = ${image('OLD')}`)}`
      : exists(
          `${same([...keyed], 't', 'NEW')} AND ${digest(imageOf(facts.columns, 't'))} = ${digest(imageOf(facts.columns, 'NEW'))}`,
        )
  return `IF ${image('OLD')} = ${image('NEW')} THEN ${body}; ELSEIF ${applied} THEN ${body}; END IF`
}

function entry({ name }: Pick<Table, 'name'>, values: string, from?: string): string {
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
