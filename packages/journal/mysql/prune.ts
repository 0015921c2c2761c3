import { setTimeout as sleep } from 'node:timers/promises'
import { CLOCK, micros } from '../../database/mysql/row-text.js'
import { firstColumn, type Run } from '../../database/run.js'
import { RETENTION_MS } from '../state.js'
import { alter, type Client, catalogueOf } from './install.js'
import { LOG, SWITCH } from './schema.js'

const DELETED_AT_ONCE = 500
const POLL_MS = 200

/** Deletes entries past their retention, if there is a journal. */
export async function pruneJournal(client: Client): Promise<void> {
  const { run } = client
  const { journal } = await (await catalogueOf(client)).schema()
  const cutoff = `${CLOCK} - ${micros(RETENTION_MS)}`
  if (journal.has(LOG)) await deleteCommitted(run, cutoff)
  if (!journal.has(SWITCH)) return
  // All or nothing: a hole in a MyISAM table would make appending wait for its readers.
  const [unused] = firstColumn(await run(`SELECT MAX(armed_until) < ${cutoff} FROM ${SWITCH}`))
  if (unused === '1') await run(`DELETE LOW_PRIORITY FROM ${SWITCH}`)
}

/** Stops the logging and deletes every entry. It waits for open transactions, whose entries show only once they end. */
export async function clearJournal(client: Client): Promise<void> {
  const { run } = client
  const { journal } = await (await catalogueOf(client)).schema()
  // The switch goes first: a reader that still finds its rehearsal's row there has lost no entry.
  if (journal.has(SWITCH)) await alter(run, SWITCH, `DELETE LOW_PRIORITY FROM ${SWITCH}`)
  if (!journal.has(LOG)) return
  const [stoppedAt = ''] = firstColumn(await run(`SELECT ${CLOCK}`))
  for (;;) {
    await deleteCommitted(run, stoppedAt)
    await run('SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED')
    if ((await run(`SELECT 1 FROM ${LOG} WHERE at < ${stoppedAt} LIMIT 1`)).length === 0) return
    await sleep(POLL_MS)
  }
}

/** It looks each entry up by its whole key, because any range would wait at the first entry of an open transaction. */
async function deleteCommitted(run: Run, before: string): Promise<void> {
  for (;;) {
    const keys = await run(`SELECT at, id FROM ${LOG} WHERE at < ${before} ORDER BY at, id LIMIT ${DELETED_AT_ONCE}`)
    if (keys.length === 0) return
    const listed = keys.map(([at, id]) => `SELECT ${at} AS at, CAST(${id} AS UNSIGNED) AS id`).join(' UNION ALL ')
    // At this level it locks no gap in which an application might want to log.
    await run('SET TRANSACTION ISOLATION LEVEL READ COMMITTED')
    await run(`DELETE ${LOG} FROM (${listed}) k STRAIGHT_JOIN ${LOG} FORCE INDEX (PRIMARY)
      ON ${LOG}.at = k.at AND ${LOG}.id = k.id`)
  }
}
