import { CLOCK } from '../../../packages/database/postgres/row-text.js'
import { type Run, runForJson } from '../../../packages/database/run.js'
import { WORKING } from '../../../packages/journal/postgres/health.js'
import { SCHEMA } from '../../../packages/journal/postgres/schema.js'

/** The rehearsal-only instance: a copy of the candidate whose connection string names the proxy. */
export interface Instance {
  /** The role that it logs in as, if nothing else is to use that. */
  role?: string
  /** Where its connections to the proxy come from. */
  addresses: string[]
}

/** A connection to the database. The server hides the address of another role's, and forgets a closed one's. */
export interface Peer {
  pid: number
  role: string
  address: string | null
  /** It has just committed a write. `tables` are known only from the journal. */
  wrote?: boolean
  tables?: string[]
}

export interface Survey {
  snapshot: string
  now: number
  journal: boolean
  ownAddress: string | null
  peers: Peer[]
}

export interface Suspects {
  /** Connections that can only be the instance's. */
  certain: Peer[]
  /** Those that may as well be legacy's or anybody's. */
  possible: Peer[]
}

const XMAX = (snapshot: string): string => `pg_snapshot_xmax(${snapshot})::text::bigint`
const SOMEONE_COMMITTED = `EXISTS (SELECT FROM generate_series(${XMAX('$1::pg_snapshot')},
  ${XMAX('pg_current_snapshot()')} - 1) id WHERE pg_xact_status(id::text::xid8) = 'committed')`

// The proxy's own connections show here too. They come from its own address, and always end on a rollback.
const SURVEY = `SELECT json_build_object('snapshot', pg_current_snapshot()::text, 'now', ${CLOCK},
  'journal', ${WORKING}, 'ownAddress', host(inet_client_addr()), 'peers', ARRAY(
    SELECT json_build_object('pid', pid, 'role', pg_get_userbyid(usesysid), 'address', host(client_addr), 'wrote',
      CASE WHEN state = 'idle' AND state_change >= to_timestamp($2::float8 / 1000)
        THEN query ~* '\\m(commit|insert|update|delete|merge|call)\\M' AND ${SOMEONE_COMMITTED} END)
    FROM pg_stat_get_activity(NULL) WHERE usesysid IS NOT NULL
      AND datid = (SELECT oid FROM pg_database WHERE datname = current_database())))`

const JOURNALED = `SELECT json_agg(w) FROM (
  SELECT pid, role, true AS wrote, array_agg(DISTINCT (SELECT format('%s.%I', relnamespace::regnamespace, relname)
    FROM pg_class WHERE oid = coalesce(pg_partition_root(relation)::oid, relation))) AS tables
  FROM ${SCHEMA}.entries WHERE xid >= pg_snapshot_xmin($1) AND NOT pg_visible_in_snapshot(xid, $1) GROUP BY 1, 2) w`

/** Who is connected to the database, and who of them has committed `since` an earlier survey. */
export async function survey(run: Run, since?: Survey): Promise<Survey> {
  const [found, journaled = []] = await Promise.all([
    runForJson<Survey>(run, SURVEY, [since?.snapshot, since?.now], 'understudy_peers') as Promise<Survey>,
    since?.journal ? runForJson<Peer[]>(run, JOURNALED, [since.snapshot], 'understudy_writers') : undefined,
  ])
  const peers = new Map(found.peers.map((peer) => [peer.pid, peer]))
  for (const writer of journaled) peers.set(writer.pid, { ...writer, address: peers.get(writer.pid)?.address ?? null })
  return { ...found, peers: [...peers.values()] }
}

export function isLoopback(address: string): boolean {
  return /^(127\.|::1$|localhost$)/.test(address)
}

/** Picks the connections that the instance may have made straight to the database, bypassing the proxy. */
export function suspectsIn({ peers, ownAddress }: Pick<Survey, 'peers' | 'ownAddress'>, instance: Instance): Suspects {
  const isHere = (address: string): boolean => isLoopback(address) || address === ownAddress
  const addresses = instance.addresses.map((address) => address.replace(/^::ffff:/, ''))
  const isCertain = ({ role, address }: Peer): boolean =>
    role === instance.role || (address !== null && !isHere(address) && addresses.includes(address))
  const isPossible = ({ address }: Peer): boolean => address === null || (isHere(address) && addresses.some(isHere))
  return { certain: peers.filter(isCertain), possible: peers.filter((peer) => !isCertain(peer) && isPossible(peer)) }
}

export function describePeer({ role, address }: Peer): string {
  return `the role ${role}${address ? ` at ${address}` : ''}`
}
