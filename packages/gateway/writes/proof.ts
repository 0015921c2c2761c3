import { randomInt, randomUUID } from 'node:crypto'
import type { Socket } from 'node:net'
import { setImmediate as afterPoll, setTimeout as sleep } from 'node:timers/promises'
import type { CapturedRequest } from '../../model/traffic/exchange.js'
import type { FailedRehearsal } from '../../rehearsal/protocol/report.js'
import { failureOf, proxyFailureOf, unanswered, unproven } from './failure.js'
import type { Instance } from './instance.js'
import type { ProxyControl } from './proxy-control.js'

/** Of twice this many reads, half are held. There are 2.7 million ways to choose them. */
const HELD_READS = 12
/** How many held reads renew a proof. */
const RENEWING_READS = 2
const MAX_SERIES = 6
const MIN_HOLD_MS = 4
const MAX_HOLD_MS = 2000
/** A timer may fire this much early, and a held read must outlast any that is not. */
const TIMER_SLACK_MS = 2
/** If no `release` arrives, the proxy ends a hold by itself this much later. */
const SPARE_MS = 1000

/** Evidence that one process of the instance sends its queries to the proxy. */
export interface Proof {
  /** The connection to that process. Absent if it closes each after one answer. */
  connection?: Socket
  /** The version of the proxy's set of SQL connections. The proof lapses when one comes or goes, which changes it. */
  connections: string
  /** The read that gave the evidence, and the time within which the instance answers it unless it is held. */
  url: string
  limitMs: number
}

const NO_READ = unproven(
  'no read has passed yet that can prove the way to the proxy; send one, or give --rehearsal-probe',
)

const BYPASS: FailedRehearsal = {
  verdict: 'error',
  reason: 'bypass',
  detail:
    'the instance answers reads while the proxy holds all queries back, so it was sent no write. Point its ' +
    'connection string at the proxy, or give --rehearsal-probe a path that always queries the database',
}

/**
 * Proves that the instance uses the proxy. Tries each of `reads`, since one may be answered without a query. An
 * `earlier` proof whose connections have changed is renewed with a few reads, as some servers keep no connection at all.
 */
export async function prove(
  instance: Instance,
  control: ProxyControl,
  reads: CapturedRequest[],
  earlier?: Proof,
): Promise<Proof | FailedRehearsal> {
  const likeliest = reads.find(({ url }) => url === earlier?.url) ?? reads[0]
  const renewed = earlier && likeliest && (await renew(reader(instance, control, likeliest), earlier.limitMs))
  if (renewed) return renewed
  for (const read of reads) {
    const result = await proveWith(reader(instance, control, read))
    if (result !== BYPASS) return result
  }
  return reads.length > 0 ? BYPASS : NO_READ
}

/** Sends one read again and again, on one connection if the instance keeps it. */
interface Reader {
  /** Gives how long the answer took, or for a held read `Infinity` if it was the proxy that kept it waiting. */
  send(holdMs?: number): Promise<number | FailedRehearsal>
  proof(limitMs: number): Proof
}

function reader(instance: Instance, control: ProxyControl, read: CapturedRequest): Reader {
  let connection: Socket | undefined
  let connections = ''
  let isFirst = true

  async function send(holdMs?: number): Promise<number | FailedRehearsal> {
    const turn = randomUUID()
    const [hold] = holdMs ? await control.send('hold', { turn, ms: holdMs + SPARE_MS }) : []
    if (hold && hold.outcome !== 'holding') return proxyFailureOf(hold)
    const pending = instance.ask(read, connection)
    // An answer that came while this process was busy is read before the wait counts as over.
    const early =
      holdMs && (await Promise.race([pending, sleep(holdMs + TIMER_SLACK_MS).then(() => afterPoll(undefined))]))
    const [release] = holdMs ? await control.send('release', { turn }) : []
    const answer = await pending
    if (isFirst) connection = instance.connection()
    isFirst = false
    if (answer === 'reconnected') return unanswered(answer)
    if (typeof answer === 'string') return { ...failureOf(answer), detail: 'the instance did not answer a read' }
    if (release && release.outcome !== 'released') return proxyFailureOf(release)
    if (early) return BYPASS
    connections = release?.connections ?? connections
    return release?.held ? Number.POSITIVE_INFINITY : answer.latencyMs
  }

  return { send, proof: (limitMs) => ({ connection, connections, url: read.url, limitMs }) }
}

/** Undefined unless the proxy keeps reads waiting, as it did before. One that is slow to query is held for longer. */
async function renew({ send, proof }: Reader, limitMs: number): Promise<Proof | undefined> {
  let holdMs = limitMs
  let held = 0
  for (let tries = 0; tries < RENEWING_READS + MAX_SERIES && holdMs <= MAX_HOLD_MS; tries++) {
    const ms = await send(holdMs)
    if (typeof ms !== 'number') return undefined
    if (Number.isFinite(ms)) holdMs = 1.5 * Math.max(ms, holdMs)
    else if (++held === RENEWING_READS) return proof(limitMs)
  }
  return undefined
}

/**
 * That the proxy sees a query during a read proves nothing, since a health check or another instance may have sent it.
 * So the proxy holds all queries back during some reads of a series. Exactly those must take longer than a limit that
 * was set beforehand. However its times vary, an instance that goes past the proxy would have to guess which they are.
 */
async function proveWith({ send, proof }: Reader): Promise<Proof | FailedRehearsal> {
  // The first answer of a cold process says nothing of how long the next will take.
  const first = await send()
  const usual = typeof first === 'number' ? await send() : first
  if (typeof usual !== 'number') return usual

  let limitMs = 2 * usual + MIN_HOLD_MS
  for (let series = 0; series < MAX_SERIES && limitMs <= MAX_HOLD_MS; series++) {
    let surprise: number | undefined
    for (let left = 2 * HELD_READS, held = HELD_READS; left > 0 && surprise === undefined; left--) {
      const holds = randomInt(left) < held
      if (holds) held--
      const ms = await send(holds ? limitMs : undefined)
      if (typeof ms !== 'number') return ms
      if (holds ? Number.isFinite(ms) : ms >= limitMs) surprise = ms
    }
    if (surprise === undefined) return proof(limitMs)
    limitMs = 1.5 * Math.max(surprise, limitMs)
  }
  return unproven('the read that is to prove the way to the proxy is too slow')
}
