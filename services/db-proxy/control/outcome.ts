import type { OutboundCall, Stop } from '../../../packages/model/writes/prediction.js'
import type { Finished } from '../../../packages/rehearsal/dialect.js'
import type { Bypass, ProxyCommands, ProxyReplies } from '../../../packages/rehearsal/protocol/proxy-command.js'
import { isUrgent, sealPrediction } from '../../../packages/rehearsal/protocol/reply.js'
import type { Keys } from '../../../packages/secret/keys.js'
import { describePeer, type Peer, type Suspects } from './bypass.js'

export interface RehearsalEnd {
  finished: Finished | Stop
  suspects: Suspects
  outbound: OutboundCall[]
  statements: number
}

export function bypassBy(peer: Peer): Bypass {
  const detail = `the instance also has a direct connection to the database, as ${describePeer(peer)}`
  return { outcome: 'bypass', detail }
}

/** What the gateway is told of a rehearsal that has ended. */
export function outcomeOf(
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

  const prediction = { ...finished.prediction, strays: { connections: [], tables: [...new Set(strayed)] } }
  const sealed = sealPrediction(keys, command.turn, prediction)
  const ageMs = performance.now() - finished.endedAt
  return [{ outcome: 'rehearsed', outbound, urgent: isUrgent(prediction), ageMs, statements }, sealed]
}
