import type { Stop } from '../../../packages/model/writes/prediction.js'
import type { Finished } from '../../../packages/rehearsal/dialect.js'
import { type OutboundOptions, type OutboundRecorder, outboundRecorder } from '../../../packages/rehearsal/outbound.js'
import { type Answers, LINGER_MS, type Order, type Orders } from '../../../packages/rehearsal/protocol/proxy-order.js'
import { RehearsalStopped } from '../../../packages/rehearsal/stopped.js'
import type { Keys } from '../../../packages/secret/keys.js'
import type { Clients } from '../session/clients.js'
import { type Rehearsing, startRehearsing } from '../session/rehearsing.js'
import type { Usher } from '../session/session.js'
import { type Survey, survey, suspectsIn } from './bypass.js'
import { bypassBy, outcomeOf } from './outcome.js'
import type { OwnBackends } from './own-backends.js'

const MAX_HOLD_MS = 5000
const BUSY = { outcome: 'busy' } as const

export interface DeskOptions {
  keys: Keys
  backends: OwnBackends
  clients: Clients
  outbound: OutboundOptions
  /** The role that only the instance logs in as, if it has one. */
  role?: string
}

/** Carries out the gateways' orders. One proof or one rehearsal has the proxy at a time. */
export interface Desk extends Usher {
  obey(order: Order): Promise<[Answers[keyof Orders], ...Buffer[]]>
  /** That of the open rehearsal. */
  recorder(): OutboundRecorder | undefined
  close(): void
}

interface Turn {
  id: string
  timer: NodeJS.Timeout
  held?: (() => void)[]
  open?: Rehearsing & { recorder: OutboundRecorder; before: Survey; addresses: string[] }
}

export function openDesk({ keys, backends, clients, outbound, role }: DeskOptions): Desk {
  let current: Turn | undefined
  const look = async (since?: Survey): Promise<Survey> => survey(await backends.lookout(), since)

  function take(id: string, ms: number): Turn | undefined {
    if (current) return undefined
    const turn: Turn = { id, timer: setTimeout(() => end(turn), ms) }
    current = turn
    return turn
  }

  function end(turn: Turn): void {
    clearTimeout(turn.timer)
    if (current === turn) current = undefined
    for (const proceed of turn.held ?? []) proceed()
  }

  function hold({ turn: id, ms }: Orders['hold']): Answers['hold'] {
    const turn = take(id, Math.min(ms, MAX_HOLD_MS))
    if (!turn) return BUSY
    turn.held = []
    return { outcome: 'holding' }
  }

  function release({ turn: id }: Orders['release']): Answers['release'] {
    const turn = current
    if (turn?.id !== id || !turn.held) return BUSY
    end(turn)
    return { outcome: 'released', held: turn.held.length, connections: clients.version() }
  }

  async function open({ turn: id, connections, budgetMs, watchMs }: Orders['open']): Promise<Answers['open']> {
    if (connections !== undefined && connections !== clients.version()) return { outcome: 'changed' }
    const turn = take(id, budgetMs + LINGER_MS)
    if (!turn) return BUSY
    const deadline = performance.now() + budgetMs
    const [addresses, version] = [clients.addresses(), clients.version()]
    try {
      const before = await look()
      const [direct] = suspectsIn(before, { role, addresses }).certain
      if (direct) return bypassBy(direct)
      const rehearsing = startRehearsing({ deadline, watchMs }, backends.forRehearsal)
      // The journal must be logging before the instance has the request, to show a write that goes past the proxy.
      await rehearsing.rehearsal.begin(backends.forRehearsal)
      turn.open = { ...rehearsing, recorder: outboundRecorder(outbound), before, addresses }
      return { outcome: 'open', connections: version }
    } catch (error) {
      return { outcome: 'stopped', stop: stopOf(error) }
    } finally {
      if (!turn.open) end(turn)
    }
  }

  async function finish(order: Orders['finish']): ReturnType<Desk['obey']> {
    const turn = current
    if (turn?.id !== order.turn || !turn.open) return [BUSY]
    const { rehearsal, recorder, before, addresses, statements } = turn.open
    try {
      const finished = (await rehearsal.finish().catch(() => rehearsal.stopped)) as Finished | Stop
      const suspects = suspectsIn(await look(before), { role, addresses: [...addresses, ...clients.addresses()] })
      return outcomeOf(keys, order, { finished, suspects, outbound: recorder.calls, statements: statements() })
    } catch (error) {
      return [{ outcome: 'stopped', stop: stopOf(error), outbound: recorder.calls }]
    } finally {
      end(turn)
    }
  }

  const live = (): Turn['open'] => (current?.open?.rehearsal.isOver() ? undefined : current?.open)

  return {
    async obey({ verb, terms }) {
      if (verb === 'finish') return finish(terms)
      if (verb === 'open') return [await open(terms)]
      return [verb === 'hold' ? hold(terms) : release(terms)]
    },
    admit() {
      const held = current?.held
      return held && new Promise((proceed) => held.push(proceed))
    },
    seat: (session) => live()?.seat(session),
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
