import pLimit from 'p-limit'
import type { Piscina } from 'piscina'
import type { Api } from '../../packages/apis/directory.js'
import { judges } from '../../packages/judge/judge.js'
import type { GlobalSettings } from '../../packages/model/settings/settings.js'
import type { Log } from '../../packages/runtime/log.js'
import { pack, runTask, type TASKS, type Task, type TaskName } from './tasks.js'

/** A body is past what may be opened on the main thread. */
class TooHeavy extends Error {}

/** Equal bytes are never opened, so they stay on the main thread at any size. */
const LIGHT = { bytes: 256 * 1024, depth: 32, error: TooHeavy }
const NOTHING = { bytes: 1, depth: 0, error: TooHeavy }
/** Size does not tell all: a `pattern` rule can make a small body slow. */
const SLOW_MS = 100
const TIME_LIMIT_MS = 30_000
const HEAP_LIMIT_MIB = 1024
const IDLE_MS = 30_000

type Arguments<N extends TaskName> = Parameters<(typeof TASKS)[N]> extends [unknown, ...infer A] ? A : never

/** Runs a task with the judge of `api`. Gives undefined if the task ran out of time or memory. */
export type RunTask = <N extends TaskName>(
  api: Api,
  name: N,
  ...args: Arguments<N>
) => Promise<ReturnType<(typeof TASKS)[N]> | undefined>

export interface TaskRunnerOptions {
  global(): GlobalSettings
  maskKey: Buffer
  log: Log
  timeLimitMs?: number
}

export interface TaskRunner {
  run: RunTask
  stats(): { offThread: number }
  close(): Promise<void>
}

/** Runs light tasks at once. Heavy ones go, one at a time, to a worker thread that lives only while it is needed. */
export function createTaskRunner({ global, maskKey, log, timeLimitMs = TIME_LIMIT_MS }: TaskRunnerOptions): TaskRunner {
  const [lightJudgeOf, idleJudgeOf] = [judges(maskKey, LIGHT), judges(maskKey, NOTHING)]
  const slow = new WeakSet<Api>()
  // The pool has a queue of its own, but there each task would wait as a second copy, with its time running.
  const oneAtATime = pLimit(1)
  let pool: Promise<Piscina> | undefined
  let offThread = 0

  async function onThread(api: Api, task: Task): Promise<unknown> {
    pool ??= import('piscina').then(({ Piscina }) =>
      new Piscina({
        filename: new URL('tasks.js', import.meta.url).href,
        minThreads: 0,
        maxThreads: 1,
        idleTimeout: IDLE_MS,
        // A thread that waits in Atomics.wait never collects the garbage of its last body.
        atomics: 'disabled',
        resourceLimits: { maxOldGenerationSizeMb: HEAP_LIMIT_MIB, maxYoungGenerationSizeMb: 8 },
      })
        // A thread that fails between tasks is replaced by the pool.
        .on('error', ({ name }: Error) => log.warn({ cause: name }, 'The thread for large bodies failed')),
    )
    const threads = await pool
    const { packed, transferList } = pack(task)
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
      return void log.warn({ api: api.id, work: task.name }, `The work on one exchange ran out of ${lacked}`)
    } finally {
      offThread++
    }
  }

  async function run(api: Api, name: TaskName, ...args: unknown[]): Promise<unknown> {
    const judge = (slow.has(api) ? idleJudgeOf : lightJudgeOf)(global(), api)
    const started = performance.now()
    try {
      return runTask(judge, name, args)
    } catch (error) {
      if (!(error instanceof TooHeavy)) throw error
    } finally {
      if (performance.now() - started > SLOW_MS) slow.add(api)
    }
    return oneAtATime(onThread, api, { name, args, policy: judge.policy, maskKey })
  }

  return {
    run: run as RunTask,
    stats: () => ({ offThread }),
    close: async () => (await pool)?.destroy(),
  }
}
