import type { Position } from '../../bus/bus.js'
import type { Sql } from '../sql.js'

/** What identifies a record of the bus, so that it is counted only once. */
export interface Identity {
  batch?: { source: string; sequence: number }
  position?: Position
}

interface Offset {
  stream: string
  next: number
  newest_at: number
}

/** Marks records as counted, and gives those that were not before. */
export async function dropRepeats<T extends Identity>(sql: Sql, records: T[]): Promise<T[]> {
  return dropResentBatches(sql, await dropRedelivered(sql, records))
}

async function dropRedelivered<T extends Identity>(sql: Sql, records: T[]): Promise<T[]> {
  const streams = [...new Set(records.flatMap(({ position }) => position?.stream ?? []))]
  if (streams.length === 0) return records
  const rows = await sql<Offset>('select * from offsets where stream = any($1)', [streams])
  const offsets = new Map(rows.map((row) => [row.stream, row]))
  const fresh = records.filter(({ position }) => {
    if (!position) return true
    const { stream, offset, at } = position
    const { next = 0, newest_at = 0 } = offsets.get(stream) ?? {}
    // An old offset on a record newer than all before it means that the topic was made anew.
    if (offset < next && at <= newest_at) return false
    offsets.set(stream, { stream, next: offset + 1, newest_at: Math.max(at, newest_at) })
    return true
  })
  await sql(
    `insert into offsets select * from jsonb_populate_recordset(null::offsets, $1)
     on conflict (stream) do update set next = excluded.next, newest_at = excluded.newest_at`,
    [JSON.stringify([...offsets.values()])],
  )
  return fresh
}

async function dropResentBatches<T extends Identity>(sql: Sql, records: T[]): Promise<T[]> {
  const batches = records.flatMap(({ batch }) => batch ?? [])
  if (batches.length === 0) return records
  const counted = await sql<{ source: string; sequence: number }>(
    `with batch as (select * from jsonb_to_recordset($1) as (source text, sequence bigint)),
     marked as (
       insert into sources
       select source, range_agg(int8range(sequence, sequence + 1)), now() from batch group by source
       on conflict (id) do update set counted = sources.counted + excluded.counted, last_seen = now()
     )
     select batch.* from batch join sources on id = source and counted @> sequence`,
    [JSON.stringify(batches)],
  )
  const seen = new Set(counted.map(({ source, sequence }) => `${source} ${sequence}`))
  return records.filter(({ batch }) => {
    if (!batch) return true
    const before = seen.size
    return seen.add(`${batch.source} ${batch.sequence}`).size > before
  })
}
