import type { OutboundCall, Stop } from '../../../packages/model/writes/prediction.js'
import type { Finished } from '../../../packages/rehearsal/dialect.js'
import { type OutboundOptions, type OutboundRecorder, outboundRecorder } from '../../../packages/rehearsal/outbound.js'
import {
  type Bypass,
  LINGER_MS,
  type ProxyCommand,
  type ProxyCommands,
  type ProxyReplies,
} from '../../../packages/rehearsal/protocol/proxy-command.js'
import { isUrgent, sealPrediction } from '../../../packages/rehearsal/protocol/reply.js'
import { RehearsalStopped } from '../../../packages/rehearsal/stopped.js'
import type { Keys } from '../../../packages/secret/keys.js'
import type { Clients } from '../session/clients.js'
import type { SessionRouter } from '../session/session.js'
import { type SharedRehearsal, startSharedRehearsal } from '../session/shared-rehearsal.js'
import { describePeer, type Peer, type Survey, type Suspects, survey, suspectsIn } from './bypass.js'
import type { OwnBackends } from './own-backends.js'

const MAX_HOLD_MS = 5000
const BUSY = { outcome: 'busy' } as const

export interface ControllerOptions {
  keys: Keys
  backends: OwnBackends
  clients: Clients
  outbound: OutboundOptions
  /** The role that only the instance logs in as, if it has one. */
  role?: string
}

/** Executes the gateways' commands. One proof or one rehearsal reserves the proxy at a time. */
export interface Controller extends SessionRouter {
  execute(command: ProxyCommand): Promise<[ProxyReplies[keyof ProxyCommands], ...Buffer[]]>
  /** The recorder of the open rehearsal's outbound calls. */
  recorder(): OutboundRecorder | undefined
  close(): void
}

interface Reservation {
  id: string
  timer: NodeJS.Timeout
  held?: (() => void)[]
  /** `before` is absent for an isolated instance, so that nobody else's commit is taken for its own. */
  open?: SharedRehearsal & { recorder: OutboundRecorder; before?: Survey; addresses: string[] }
}

export function createController({ keys, backends, clients, outbound, role }: ControllerOptions): Controller {
  let current: Reservation | undefined
  const surveyNow = async (since?: Survey): Promise<Survey> => survey(await backends.monitor(), since)

  function reserve(id: string, ms: number): Reservation | undefined {
    if (current) return undefined
    const reservation: Reservation = { id, timer: setTimeout(() => end(reservation), ms) }
    current = reservation
    return reservation
  }

  function end(reservation: Reservation): void {
    clearTimeout(reservation.timer)
    if (current === reservation) current = undefined
    for (const proceed of reservation.held ?? []) proceed()
  }

  function hold({ turn: id, ms }: ProxyCommands['hold']): ProxyReplies['hold'] {
    const reservation = reserve(id, Math.min(ms, MAX_HOLD_MS))
    if (!reservation) return BUSY
    reservation.held = []
    return { outcome: 'holding' }
  }

  function release({ turn: id }: ProxyCommands['release']): ProxyReplies['release'] {
    const reservation = current
    if (reservation?.id !== id || !reservation.held) return BUSY
    end(reservation)
    return { outcome: 'released', held: reservation.held.length, connections: clients.version() }
  }

  async function open({
    turn: id,
    connections,
    isolated,
    budgetMs,
    watchMs,
  }: ProxyCommands['open']): Promise<ProxyReplies['open']> {
    if (connections !== undefined && connections !== clients.version()) return { outcome: 'changed' }
    const reservation = reserve(id, budgetMs + LINGER_MS)
    if (!reservation) return BUSY
    const deadline = performance.now() + budgetMs
    const [addresses, version] = [clients.addresses(), clients.version()]
    try {
      const before = isolated ? undefined : await surveyNow()
      const direct = before && suspectsIn(before, { role, addresses }).certain[0]
      if (direct) return bypassBy(direct)
      const shared = startSharedRehearsal({ deadline, watchMs }, backends.forRehearsal)
      // The journal must be logging before the instance has the request, to show a write that goes past the proxy.
      await shared.rehearsal.begin(backends.forRehearsal)
      reservation.open = { ...shared, recorder: outboundRecorder(outbound), before, addresses }
      return { outcome: 'open', connections: version }
    } catch (error) {
      return { outcome: 'stopped', stop: stopOf(error) }
    } finally {
      if (!reservation.open) end(reservation)
    }
  }

  async function finish(command: ProxyCommands['finish']): ReturnType<Controller['execute']> {
    const reservation = current
    if (reservation?.id !== command.turn || !reservation.open) return [BUSY]
    const { rehearsal, recorder, before, addresses, statements } = reservation.open
    try {
      const finished = (await rehearsal.finish().catch(() => rehearsal.stopped)) as Finished | Stop
      const suspects = before
        ? suspectsIn(await surveyNow(before), { role, addresses: [...addresses, ...clients.addresses()] })
        : { certain: [], possible: [] }
      return outcomeOf(keys, command, { finished, suspects, outbound: recorder.calls, statements: statements() })
    } catch (error) {
      return [{ outcome: 'stopped', stop: stopOf(error), outbound: recorder.calls }]
    } finally {
      end(reservation)
    }
  }

  const live = (): Reservation['open'] => (current?.open?.rehearsal.isOver() ? undefined : current?.open)

  return {
    async execute({ verb, terms }) {
      if (verb === 'finish') return finish(terms)
      if (verb === 'open') return [await open(terms)]
      if (verb === 'status') return [{ outcome: current?.id === terms.turn && current.open ? 'open' : 'closed' }]
      return [verb === 'hold' ? hold(terms) : release(terms)]
    },
    waitWhileHeld() {
      const held = current?.held
      return held && new Promise((proceed) => held.push(proceed))
    },
    routeFor: (session) => live()?.routeFor(session),
    recorder: () => current?.open?.recorder,
    close() {
      live()?.rehearsal.stop({ reason: 'database-failed', detail: 'the proxy is stopping' })
      if (current) end(current)
    },
  }
}

function stopOf(error: unknown): Stop {
  if (error instanceof RehearsalStopped) return error.stop
  const { code = 'no answer' } = error as { code?: string }
  return { reason: 'database-failed', detail: `the proxy cannot use the database (${code})` }
}

interface RehearsalEnd {
  finished: Finished | Stop
  suspects: Suspects
  outbound: OutboundCall[]
  statements: number
}

function bypassBy(peer: Peer): Bypass {
  const detail = `the instance also has a direct connection to the database, as ${describePeer(peer)}`
  return { outcome: 'bypass', detail }
}

/** What the gateway is told of a rehearsal that has ended. */
function outcomeOf(
  keys: Keys,
  command: ProxyCommands['finish'],
  end: RehearsalEnd,
): [ProxyReplies['finish'], ...Buffer[]] {
  const { finished, suspects, outbound, statements } = end
  const stopped = (stop: Stop): [ProxyReplies['finish']] => [{ outcome: 'stopped', stop, outbound }]
  const committed = (peer: Peer): [ProxyReplies['finish']] =>
    stopped({ reason: 'committed', detail: `${describePeer(peer)} committed past the proxy during a rehearsal` })

  const writer = suspects.certain.find(({ wrote }) => wrote)
  if (writer) return committed(writer)
  if (suspects.certain[0]) return [bypassBy(suspects.certain[0])]
  if ('reason' in finished) return stopped(finished)

  // While another write is under way, a commit from a connection that may be legacy's proves nothing.
  const writers = command.alone ? suspects.possible.filter(({ wrote }) => wrote) : []
  const { changes, position } = finished.prediction
  // Without the journal its tables are unknown. But if the instance accepted a write and rehearsed none, this was it.
  const unexplained = position?.journalUntil === undefined && command.accepted && changes.length === 0
  if (unexplained && writers[0]) return committed(writers[0])
  // Tables that a suspect wrote and the rehearsal did not. The verifier halts if legacy writes one for this request.
  const rehearsed = new Set(changes.map(({ table }) => table))
  const strayed = writers.flatMap(({ tables = [] }) => tables).filter((table) => table && !rehearsed.has(table))

  const prediction = { ...finished.prediction, strays: { tables: [...new Set(strayed)] } }
  const sealed = sealPrediction(keys, command.turn, prediction)
  const ageMs = performance.now() - finished.endedAt
  return [{ outcome: 'rehearsed', outbound, urgent: isUrgent(prediction), ageMs, statements }, sealed]
}
