import type { Run } from '../../database/run.js'
import type { DatabasePosition } from '../../model/writes/prediction.js'
import type { Counted } from '../consistent-view.js'

const WRITES = 'insert insert_select replace replace_select update update_multi delete delete_multi load truncate'
  .split(' ')
  .map((kind) => `'Com_${kind}'`)

/** How many writing statements the whole server has begun, and how many of them this connection. */
export interface WriteCounts {
  all: number
  own: number
}

async function count(run: Run, scope: 'GLOBAL' | 'SESSION'): Promise<number> {
  const rows = await run(`SHOW ${scope} STATUS WHERE variable_name IN (${WRITES.join()})`)
  return rows.reduce((sum, [, value]) => sum + Number(value), 0)
}

export async function countWrites(run: Run): Promise<WriteCounts> {
  return { all: await count(run, 'GLOBAL'), own: await count(run, 'SESSION') }
}

/** What a rehearsal that began at `start` reports at its end. */
export async function countsSince(
  run: Run,
  start: WriteCounts,
): Promise<Pick<DatabasePosition, 'counter' | 'ownWrites'>> {
  const { all, own } = await countWrites(run)
  const ownWrites = own - start.own
  return { counter: JSON.stringify([all, all - start.all - ownWrites]), ownWrites }
}

/** The writing statements of other connections during the rehearsal, and of all since. */
export async function countOthers(run: Run, counter: string): Promise<Counted> {
  const [atEnd, during]: [number, number] = JSON.parse(counter)
  return { during, since: (await count(run, 'GLOBAL')) - atEnd }
}
