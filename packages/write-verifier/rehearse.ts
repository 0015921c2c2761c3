import type { IncomingMessage } from 'node:http'
import type { Socket } from 'node:net'
import type { Predictions } from '../coordination/redis/predictions.js'
import type { Prediction, Stop } from '../model/writes/prediction.js'
import { type OutboundOptions, outboundRecorder } from '../rehearsal/outbound.js'
import { isUrgent, type Refusal, type Rehearsed, type Stopped, sealPrediction } from '../rehearsal/protocol/reply.js'
import { MAX_REHEARSAL_BYTES, openRehearsalRequest, type RehearsalCommand } from '../rehearsal/protocol/request.js'
import { RehearsalStopped } from '../rehearsal/stopped.js'
import { withDeadline } from '../runtime/deadline.js'
import type { Keys } from '../secret/keys.js'
import { singleUse } from '../secret/single-use.js'
import type { DriverAdapter } from './adapter.js'
import { deferredTables } from './attribution.js'
import { type Handler, inject } from './inject.js'
import { removeTemporaryFiles } from './local/files.js'
import { uncontainedProgram } from './local/programs.js'
import { uncontainedThread } from './local/threads.js'
import { currentRole, setLatestRehearsal, startRehearsing } from './role.js'
import { type RehearsalScope, unrestricted } from './scope.js'
import { alone, READS_WAIT_MS } from './turns.js'

/** The part of the gateway's budget that is kept for rolling back and answering. */
const MARGIN_MS = 25
export const REDIS_WAIT_MS = 250

const SERVING: Stop = {
  reason: 'serving',
  detail: 'this instance has served a write or a cut-over request; start a second instance for rehearsals',
}

/** What the rehearsals of one `writeVerifier` share. */
export interface Library {
  keys: Keys
  adapter: DriverAdapter
  outbound: OutboundOptions
  predictions?: Predictions
}

/** Makes this a process that rehearses, unless it cannot be one, and runs one rehearsal within `leftMs`. */
export async function rehearse(
  library: Library,
  handler: Handler,
  command: RehearsalCommand,
  leftMs: number,
  gateway: Socket,
): Promise<Rehearsed | Stopped> {
  const deadline = performance.now() + leftMs - MARGIN_MS
  const stop = whyNotRehearse()
  if (stop) return { outcome: 'stopped', stop, outbound: [] }
  startRehearsing({ kind: 'read', outbound: outboundRecorder(library.outbound) })
  return alone(Math.min(READS_WAIT_MS, leftMs / 4), () => run(library, handler, command, deadline, gateway))
}

function whyNotRehearse(): Stop | undefined {
  if (currentRole() === 'serving') return SERVING
  const detail = currentRole() === 'undecided' && (uncontainedProgram() ?? uncontainedThread())
  return detail ? { reason: 'uncontained', detail } : undefined
}

async function run(
  library: Library,
  handler: Handler,
  command: RehearsalCommand,
  deadline: number,
  gateway: Socket,
): Promise<Rehearsed | Stopped> {
  const { rehearsal, finish } = library.adapter.start({ deadline, watchMs: command.watchMs + MARGIN_MS })
  const outbound = outboundRecorder(library.outbound)
  const scope: RehearsalScope = { kind: 'rehearsal', rehearsal, outbound, adopted: new Set(), temporary: [] }
  setLatestRehearsal(scope)
  const abandoned = (): void => void rehearsal.stop({ reason: 'deadline', detail: 'the gateway hung up' })
  gateway.once('close', abandoned)

  async function runHandler(): Promise<Rehearsed> {
    const from = Date.now()
    const response = await inject(handler, scope, command.request, gateway)
    const finished = await finish()
    scope.completed = true
    const run = { from, to: Date.now() }
    const endedAt = finished?.endedAt ?? performance.now()
    const seen = finished?.prediction ?? { changes: [], tables: [], selects: [], statements: [], unfollowed: [] }
    const deferred = deferredTables()
    const prediction: Prediction = {
      ...seen,
      unfollowed: [...seen.unfollowed, ...deferred.map((name) => ({ kind: 'deferred' as const, name }))],
      uncertain: [...new Set([...scope.adopted, ...deferred])],
      strays: { tables: [] },
    }
    const sealed = sealPrediction(library.keys, command.id, prediction)
    const sealedPrediction = (await store(library, command.id, sealed)) ? undefined : sealed
    return {
      outcome: 'rehearsed',
      response,
      outbound: outbound.calls,
      run,
      endedAt,
      openMs: prediction.position && prediction.position.run.to - prediction.position.run.from,
      urgent: isUrgent(prediction),
      sealedPrediction,
    }
  }

  const stopped = rehearsal.stopped.then((stop): Stopped => ({ outcome: 'stopped', stop, outbound: outbound.calls }))
  const rehearsed = runHandler().catch((error) => {
    const detail = 'the request could not be given to the handler'
    rehearsal.stop(error instanceof RehearsalStopped ? error.stop : { reason: 'handler-failed', detail })
    return stopped
  })
  return Promise.race([rehearsed, stopped]).finally(() => {
    gateway.off('close', abandoned)
    removeTemporaryFiles(scope)
  })
}

/** Puts the prediction into Redis. Gives false if it has to travel in the reply instead. */
async function store({ predictions }: Library, id: string, sealed: Buffer): Promise<boolean> {
  if (!predictions) return false
  return withDeadline(
    REDIS_WAIT_MS,
    'Redis',
    unrestricted(() => predictions.put(id, sealed)),
  ).then(
    () => true,
    () => false,
  )
}

/** Gives a function that reads a rehearsal request, and lets it in if it is genuine, in time and new. */
export function admission(library: Library): (request: IncomingMessage) => Promise<RehearsalCommand | Refusal> {
  const { keys, predictions } = library
  const whyRefused = singleUse()
  return async (request) => {
    const chunks: Buffer[] = []
    let size = 0
    for await (const chunk of request.iterator({ destroyOnReturn: false })) {
      size += chunk.length
      if (size > MAX_REHEARSAL_BYTES) return 'too-large'
      chunks.push(chunk)
    }
    const command = openRehearsalRequest(keys, Buffer.concat(chunks))
    if (!command) return 'wrong-secret'
    const refusal = whyRefused(command)
    if (refusal) return refusal
    // While Redis is down, only this process's memory detects a second use. A second use would commit nothing.
    const claimed =
      !predictions ||
      (await withDeadline(
        REDIS_WAIT_MS,
        'Redis',
        unrestricted(() => predictions.claim(command.id)),
      ).catch(() => true))
    return claimed ? command : 'reused'
  }
}
