import type { Piscina } from 'piscina'
import type { Api } from '../../packages/apis/directory.js'
import { type Budget, withinBudget } from '../../packages/body/limits.js'
import type { Judge, JudgeOf } from '../../packages/judge/judge.js'
import type { GlobalSettings } from '../../packages/model/settings/settings.js'
import type { Log } from '../../packages/runtime/log.js'
import { type EXAMINATIONS, type Examination, type Order, pack, perform } from './tasks.js'

/** What may be opened on the thread that replays. Equal bytes are never opened, so they stay there at any size. */
const INLINE: Budget = { bytes: 256 * 1024, depth: 32 }
const NOTHING_INLINE: Budget = { bytes: 1, depth: 0 }
/** Size does not tell all: a `pattern` rule can make a small body slow. */
const SLOW_MS = 100
const TIME_LIMIT_MS = 30_000
const HEAP_LIMIT_MIB = 1024
const IDLE_MS = 30_000

type Arguments<N extends Examination> = (typeof EXAMINATIONS)[N] extends (judge: Judge, ...args: infer A) => unknown
  ? A
  : never

/** Gives undefined if the work ran out of time or memory. */
export type Examine = <N extends Examination>(
  api: Api,
  name: N,
  ...args: Arguments<N>
) => Promise<ReturnType<(typeof EXAMINATIONS)[N]> | undefined>

export interface ExaminerOptions {
  judgeOf: JudgeOf
  global(): GlobalSettings
  maskKey: Buffer
  log: Log
  timeLimitMs?: number
}

export interface Examiner {
  examine: Examine
  stats(): { offThread: number }
  close(): Promise<void>
}

/** Does light work at once. Heavy work goes, a piece at a time, to one thread that lives only while it is needed. */
export function createExaminer(options: ExaminerOptions): Examiner {
  const { judgeOf, maskKey, log, timeLimitMs = TIME_LIMIT_MS } = options
  const slow = new WeakSet<Api>()
  let pool: Promise<Piscina> | undefined
  let turn: Promise<unknown> = Promise.resolve()
  let offThread = 0

  async function onThread(api: Api, order: Order): Promise<unknown> {
    pool ??= import('piscina').then(
      ({ Piscina }) =>
        new Piscina({
          filename: new URL('tasks.js', import.meta.url).href,
          minThreads: 0,
          maxThreads: 1,
          idleTimeout: IDLE_MS,
          // A thread that waits in Atomics.wait never collects the garbage of its last body.
          atomics: 'disabled',
          resourceLimits: { maxOldGenerationSizeMb: HEAP_LIMIT_MIB, maxYoungGenerationSizeMb: 8 },
        }),
    )
    const threads = await pool
    const { packed, transferList } = pack(order)
    try {
      const { result, ms } = await threads.run(packed, {
        signal: AbortSignal.timeout(timeLimitMs),
        transferList,
      })
      if (ms < SLOW_MS / 2) slow.delete(api)
      return result
    } catch (error) {
      const { name, code } = error as NodeJS.ErrnoException
      const lacked = name === 'AbortError' ? 'time' : code === 'ERR_WORKER_OUT_OF_MEMORY' ? 'memory' : undefined
      if (!lacked) throw error
      return void log.warn({ api: api.id, work: order.name }, `The work on one exchange ran out of ${lacked}`)
    } finally {
      offThread++
    }
  }

  async function examine(api: Api, name: Examination, ...args: unknown[]): Promise<unknown> {
    const global = options.global()
    const judge = judgeOf(global, api)
    const started = performance.now()
    const result = withinBudget(slow.has(api) ? NOTHING_INLINE : INLINE, () => perform(judge, name, args))
    if (performance.now() - started > SLOW_MS) slow.add(api)
    if (result !== undefined) return result
    // The pool has a queue of its own, but there each order would wait as a second copy, with its time running.
    const done = turn.then(() => onThread(api, { name, args, global, settings: api.settings, maskKey }))
    turn = done.then(
      () => {},
      () => {},
    )
    return done
  }

  return {
    examine: examine as Examine,
    stats: () => ({ offThread }),
    close: async () => (await pool)?.destroy(),
  }
}
