import { readdir, rm, statfs } from 'node:fs/promises'
import { join } from 'node:path'
import type { PGlite } from '@electric-sql/pglite'

/** How much write-ahead log makes a vacuum due. */
const WAL_BYTES = 4 * 2 ** 20
/** A table is rewritten when it is this much larger than three times what it holds. */
const SLACK_BYTES = 4 * 2 ** 20
/** The tables whose rows are large and keep being replaced, each with the column that makes them large. */
const REPLACED = { 'understudy.examples': 'content', 'understudy.samples': 'traits' }

/**
 * PGlite has no background processes, so nothing else reuses the room of dead rows or drops old write-ahead log.
 * Gives a function that does both at its first call, and from then on whenever enough has been written.
 */
export function vacuumWhenDue(db: PGlite, folder: string | undefined): () => Promise<void> {
  let doneAt = Number.NEGATIVE_INFINITY
  const numberOf = async (expression: string): Promise<number> =>
    (await db.query<{ n: number }>(`select (${expression})::float8 as n`)).rows[0]?.n ?? 0
  const written = (): Promise<number> => numberOf(`pg_current_wal_insert_lsn() - '0/0'`)

  /** A plain vacuum gives no room back to the disk, and has to log every page that it cleans. */
  async function shrink(table: string, column: string, disk: string): Promise<void> {
    const size = await numberOf(`pg_total_relation_size(to_regclass('${table}'))`)
    if (size < SLACK_BYTES) return
    const held = await numberOf(`select sum(pg_column_size(${column}) + 512) from ${table}`)
    if (size < 3 * held + SLACK_BYTES) return
    await db.exec('checkpoint')
    const { bavail, bsize } = await statfs(disk)
    // The new table and its log must fit beside the old one.
    if (bavail * bsize > 3 * held) await db.exec(`vacuum full ${table}`)
  }

  /** A server that recycled its log has left up to 1 GB of files for log that is not yet written. */
  async function removeSpareLog(logFolder: string): Promise<void> {
    const { rows } = await db.query<{ name: string }>('select pg_walfile_name(pg_current_wal_insert_lsn()) as name')
    const current = rows[0]?.name as string
    for (const name of await readdir(logFolder)) {
      if (/^[\dA-F]{24}$/.test(name) && name > current) await rm(join(logFolder, name))
    }
  }

  return async () => {
    if ((await written()) - doneAt < WAL_BYTES) return
    if (folder) {
      await removeSpareLog(join(folder, 'pg_wal'))
      for (const [table, column] of Object.entries(REPLACED)) await shrink(table, column, folder)
    }
    const { rows } = await db.query<{ name: string }>('select relid::regclass::text as name from pg_stat_user_tables')
    for (const { name } of rows) await db.exec(`vacuum ${name}`)
    await db.exec('checkpoint')
    doneAt = await written()
  }
}
