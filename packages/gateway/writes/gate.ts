import { randomUUID } from 'node:crypto'
import type { ServerResponse } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import { withDeadline } from '../../coordination/deadline.js'
import { LONGEST_WRITE_MS, type Turns } from '../../coordination/turns.js'
import { createBackoff } from '../../model/backoff.js'
import type { Api, Directory } from '../../model/directory.js'
import type { CapturedRequest } from '../../model/exchange.js'
import { rehearsalOf } from '../../replay/request.js'
import type { Rehearsed } from '../../secret/rehearsal-reply.js'
import type { CompletedTrial, FailedTrial } from '../../traffic/trial.js'
import { failureOf } from './failure.js'
import type { Rehearsals } from './rehearsals.js'

const POLL_MS = 3
const MAX_WAITING = 16
/** How long legacy may take before its write loses the turn, and the journal stops logging for it. */
const LEGACY_MS = 10_000
/** How long a turn waits for a verifier to read the database. */
const READING_MS = 2000
/** Legacy may go on with a request whose client has left. */
const ABANDONED_MS = 1000

/** A write that has been rehearsed, and holds the turn while legacy has it. Exactly one of these is called. */
export interface OpenTrial {
  /** Legacy has answered. Resolves after the settle time. */
  close(): Promise<CompletedTrial>
  abandon(): void
}

export interface WriteGate {
  /** Notes a write that goes to legacy without a turn, since it can disturb one that is being verified. */
  letThrough(api: Api | undefined, res: ServerResponse): void
  /** Waits for the turn and rehearses. It never rejects, and takes no longer than the two limits together. */
  rehearse(directory: Directory, api: Api, request: CapturedRequest): Promise<OpenTrial | FailedTrial>
  close(): Promise<void>
}

interface Terms {
  turn: string
  /** By the clock of the turns. */
  takenAt: number
  /** `performance.now()` when the rehearsal was asked for. */
  askedAt: number
  settleMs: number
}

const ignore = (): undefined => undefined

export function createWriteGate(turns: Turns, rehearsals: Rehearsals | undefined): WriteGate {
  const backoff = createBackoff()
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
      // A slow Redis may yet grant the turn.
      turns.release(id).catch(ignore)
      return undefined
    } finally {
      waiting--
    }
  }

  function open({ turn, takenAt, askedAt, settleMs }: Terms, id: string, reply: Rehearsed): OpenTrial {
    // The window is laid on the database's clock from the rehearsal's end, which may truly have been this much sooner.
    // Staying that much longer keeps the settle time inside the window, and the next turn outside it.
    const doubtMs = Math.max(0, reply.endedAt - askedAt)
    const from = Date.now()
    turns.note(turn, LONGEST_WRITE_MS).catch(ignore)
    return {
      async close() {
        const answeredMs = performance.now() - askedAt
        await sleep(settleMs + doubtMs)
        const windowMs = performance.now() - reply.endedAt
        const legacyRun = { from, to: Date.now() }
        const [others] = await Promise.all([
          turns.othersSince(turn, takenAt).catch(ignore),
          turns.note(turn, 0).catch(ignore),
          (reply.urgent ? turns.take(turn, READING_MS) : turns.release(turn)).catch(ignore),
        ])
        const { response, outbound, sealedPrediction, run: candidateRun } = reply
        const seen = {
          closedAt: others?.now,
          overlapped: others?.overlapped ?? true,
          turn: reply.urgent ? turn : undefined,
        }
        return { id, response, outbound, sealedPrediction, candidateRun, legacyRun, answeredMs, windowMs, ...seen }
      },
      abandon() {
        turns.note(turn, ABANDONED_MS).catch(ignore)
        turns.release(turn).catch(ignore)
      },
    }
  }

  return {
    letThrough(api, res) {
      const id = randomUUID()
      const ended = (): void =>
        void turns.note(id, res.writableEnded ? (api?.settings.settleMs ?? 0) : ABANDONED_MS).catch(ignore)
      if (res.destroyed) return ended()
      turns.note(id, LONGEST_WRITE_MS).catch(ignore)
      res.once('close', ended)
    },

    async rehearse(directory, api, captured) {
      if (!rehearsals) return { verdict: 'skipped', reason: 'not-rehearsing' }
      const { stage, timeoutMs, turnMs } = rehearsals
      const { settleMs, candidate } = api.settings
      const isHalted = (): boolean => directory.global.halted !== null || haltedInVersion === directory.version
      if (isHalted()) return { verdict: 'skipped', reason: 'halted' }
      const request = rehearsalOf(captured, candidate, stage.candidate)
      if (!request) return { verdict: 'error', reason: 'no-credentials' }

      const turn = randomUUID()
      const ttlMs = timeoutMs + LEGACY_MS + settleMs
      const takenAt = waiting < MAX_WAITING ? await waitForTurn(turn, ttlMs, turnMs) : undefined
      if (takenAt === undefined) return { verdict: 'skipped', reason: 'no-turn' }
      const giveUp = (failure: FailedTrial): FailedTrial => {
        turns.release(turn).catch(ignore)
        return failure
      }
      if (isHalted()) return giveUp({ verdict: 'skipped', reason: 'halted' })
      if (!backoff.allows(api.id, Date.now())) return giveUp({ verdict: 'skipped', reason: 'backoff' })

      const askedAt = performance.now()
      const result = await stage.rehearse(request, { budgetMs: timeoutMs, watchMs: LEGACY_MS + settleMs })
      if (typeof result !== 'string' && result.reply.outcome === 'rehearsed') {
        backoff.report(api.id, false, Date.now())
        return open({ turn, takenAt, askedAt, settleMs }, result.id, result.reply)
      }
      const failure = failureOf(
        typeof result === 'string' ? result : (result.reply as Exclude<typeof result.reply, Rehearsed>),
      )
      backoff.report(api.id, failure.verdict === 'error', Date.now())
      if (failure.reason === 'committed') haltedInVersion = directory.version
      return giveUp(failure)
    },

    close: async () => rehearsals?.stage.close(),
  }
}
