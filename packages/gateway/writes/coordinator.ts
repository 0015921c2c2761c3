import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Api, Directory } from '../../apis/directory.js'
import { LONGEST_WRITE_MS, type Turns } from '../../coordination/turns.js'
import type { Downstream } from '../../http/downstream.js'
import type { CapturedRequest, ChunkedObservation, Exchange } from '../../model/traffic/exchange.js'
import type { CompletedRehearsal, FailedRehearsal } from '../../rehearsal/protocol/report.js'
import { rehearsalOf } from '../../replay/request.js'
import { createBackoff } from '../../runtime/backoff.js'
import { withDeadline } from '../../runtime/deadline.js'
import { recentReads } from './recent-reads.js'
import type { Rehearsals } from './rehearsals.js'
import type { RehearsalResult } from './target.js'

const POLL_MS = 3
const MAX_WAITING = 16
/** How long legacy may take before its write loses the lock, and the journal stops logging for it. */
const LEGACY_MS = 10_000
/** How long the lock is kept for a verifier to read the database. */
const VERIFIER_READ_MS = 2000
/** Legacy may go on with a request whose client has left. */
const ABANDONED_MS = 1000

/** A write that has been rehearsed, and holds the lock while legacy has it. Exactly one of these is called. */
export interface PendingWrite {
  /**
   * Legacy has answered. Resolves after the settle time, and releases the lock, unless the result has a `turn` for the
   * verifier to release.
   */
  close(): Promise<CompletedRehearsal>
  /** Legacy's answer was not captured. Releases the lock at once. */
  abandon(): void
}

export interface WriteCoordinator {
  /** Notes a write that goes to legacy without the lock, since it can disturb one that is being verified. */
  letThrough(api: Api | undefined, client: Downstream): void
  /** Notes an exchange that is not a write. The proxy target proves with reads that the instance uses the proxy. */
  noteRead(directory: Directory, api: Api, exchange: Exchange<ChunkedObservation>): void
  /** Waits for the lock and rehearses. It never rejects, and takes no longer than `turnMs` and `timeoutMs` together. */
  rehearse(directory: Directory, api: Api, request: CapturedRequest): Promise<PendingWrite | FailedRehearsal>
  close(): Promise<void>
}

interface HeldTurn {
  turn: string
  /** By the clock of the lock's store. */
  takenAt: number
  settleMs: number
  candidate: CompletedRehearsal['candidate']
}

const ignore = (): undefined => undefined

/** Verifies writes one at a time: takes the lock that all gateways share, rehearses, then lets legacy write. */
export function writeCoordinator(turns: Turns, rehearsals: Rehearsals | undefined): WriteCoordinator {
  const backoff = createBackoff()
  const reads = recentReads()
  let waiting = 0
  // Holds from a commit until a verifier has put the halt into the settings.
  let haltedInVersion: number | undefined

  async function waitForTurn(id: string, ttlMs: number, turnMs: number): Promise<number | undefined> {
    const giveUpAt = performance.now() + turnMs
    waiting++
    try {
      for (;;) {
        const at = await withDeadline(Math.max(giveUpAt - performance.now(), 50), 'Redis', turns.take(id, ttlMs))
        if (at !== undefined || performance.now() + POLL_MS >= giveUpAt) return at
        await sleep(POLL_MS)
      }
    } catch {
      // A slow Redis may yet grant the lock.
      turns.release(id).catch(ignore)
      return undefined
    } finally {
      waiting--
    }
  }

  function pendingWrite(
    { turn, takenAt, settleMs, candidate }: HeldTurn,
    { id, reply, runningAt }: RehearsalResult,
  ): PendingWrite {
    // Legacy's window starts at the rehearsal's end, which may have been this much earlier than the reply says. Waiting
    // that much longer keeps the settle time inside the window, and the next write outside it.
    const uncertaintyMs = Math.max(0, reply.endedAt - runningAt)
    const from = Date.now()
    turns.note(turn, LONGEST_WRITE_MS).catch(ignore)
    return {
      async close() {
        const answeredMs = performance.now() - runningAt
        await sleep(settleMs + uncertaintyMs)
        const windowMs = performance.now() - reply.endedAt
        const legacyRun = { from, to: Date.now() }
        const [others] = await Promise.all([
          turns.othersSince(turn, takenAt).catch(ignore),
          turns.note(turn, 0).catch(ignore),
          (reply.urgent ? turns.take(turn, VERIFIER_READ_MS) : turns.release(turn)).catch(ignore),
        ])
        const { response, outbound, sealedPrediction, run: candidateRun } = reply
        const heldTurn = reply.urgent ? turn : undefined
        const seen = { candidate, closedAt: others?.now, overlapped: others?.overlapped ?? true, turn: heldTurn }
        return { id, response, outbound, sealedPrediction, candidateRun, legacyRun, answeredMs, windowMs, ...seen }
      },
      abandon() {
        turns.note(turn, ABANDONED_MS).catch(ignore)
        turns.release(turn).catch(ignore)
      },
    }
  }

  return {
    letThrough(api, client) {
      const id = randomUUID()
      turns.note(id, LONGEST_WRITE_MS).catch(ignore)
      client.onClose((isAnswered) => {
        turns.note(id, isAnswered ? (api?.settings.settleMs ?? 0) : ABANDONED_MS).catch(ignore)
      })
    },

    noteRead(directory, api, exchange) {
      if (!rehearsals) return
      const { target } = rehearsals
      reads.note(api, exchange)
      target.prepare?.(() => reads.list(directory, target.candidate))
    },

    async rehearse(directory, api, captured) {
      if (!rehearsals) return { verdict: 'skipped', reason: 'not-rehearsing' }
      const { target, timeoutMs, turnMs } = rehearsals
      const { settleMs, candidate } = api.settings
      const isHalted = (): boolean => directory.global.halted !== null || haltedInVersion === directory.version
      if (isHalted()) return { verdict: 'skipped', reason: 'halted' }
      const request = rehearsalOf(captured, candidate, target.candidate)
      if (!request) return { verdict: 'error', reason: 'no-credentials' }

      const turn = randomUUID()
      const ttlMs = timeoutMs + LEGACY_MS + settleMs
      const takenAt = waiting < MAX_WAITING ? await waitForTurn(turn, ttlMs, turnMs) : undefined
      if (takenAt === undefined) return { verdict: 'skipped', reason: 'no-turn' }
      const giveUp = (failure: FailedRehearsal): FailedRehearsal => {
        turns.release(turn).catch(ignore)
        return failure
      }
      if (isHalted()) return giveUp({ verdict: 'skipped', reason: 'halted' })
      if (!backoff.allows(api.id, Date.now())) return giveUp({ verdict: 'skipped', reason: 'backoff' })

      const result = await target.rehearse(request, {
        budgetMs: timeoutMs,
        watchMs: LEGACY_MS + settleMs,
        isAlone: async () => (await turns.othersSince(turn, takenAt).catch(ignore))?.overlapped === false,
        reads: () => reads.list(directory, target.candidate),
      })
      backoff.report(api.id, 'verdict' in result && result.verdict === 'error', Date.now())
      if ('reply' in result) return pendingWrite({ turn, takenAt, settleMs, candidate: target.candidate }, result)
      if (result.reason === 'committed') haltedInVersion = directory.version
      return giveUp(result)
    },

    close: async () => rehearsals?.target.close(),
  }
}
