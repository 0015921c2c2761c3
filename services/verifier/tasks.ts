import { getHeapStatistics, setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { createJudge, type Judge } from '../../packages/judge/judge.js'
import type { Judgement, Pair } from '../../packages/judge/pair.js'
import type { ApiPolicy } from '../../packages/judge/policy.js'
import { judgeRetry } from '../../packages/judge/retry.js'
import { hasResultCode } from './evidence/success.js'
import { isVouchedFor } from './evidence/vouching.js'
import { keepExample } from './recording/examples.js'

const TIDY_BYTES = 32 * 2 ** 20

/** All work that opens a body. Each task is pure, and takes and gives plain data, so that it can run on any thread. */
export const TASKS = {
  compare: (judge: Judge, pair: Pair): Judgement => judge.compare(pair),
  judgeRetry,
  isVouchedFor,
  hasResultCode,
  keepExample,
}
export type TaskName = keyof typeof TASKS

/** A task on its way to the worker thread, with what it takes to make the judge there. */
export interface Task {
  name: TaskName
  args: unknown[]
  policy: ApiPolicy
  maskKey: Buffer
}

export function runTask(judge: Judge, name: TaskName, args: unknown[]): unknown {
  return Reflect.apply(TASKS[name], undefined, [judge, ...args])
}

/** A message between threads would take along all the memory behind each Buffer, so each is copied out, and moved. */
export function pack(task: Task): { packed: unknown; transferList: ArrayBuffer[] } {
  const transferList: ArrayBuffer[] = []
  const packed = withBytes(task, (bytes) => {
    const copy = new Uint8Array(bytes)
    transferList.push(copy.buffer)
    return copy
  })
  return { packed, transferList }
}

/** The thread's entry point. */
export default function runPacked(packed: unknown): { result: unknown; ms: number } {
  const { name, args, policy, maskKey } = withBytes(packed, ({ buffer }) => Buffer.from(buffer)) as Task
  const judge = createJudge(policy, maskKey)
  const started = performance.now()
  const result = runTask(judge, name, args)
  const ms = performance.now() - started
  const { used_heap_size, external_memory } = getHeapStatistics()
  if (used_heap_size + external_memory > TIDY_BYTES) setImmediate(collectGarbage)
  return { result, ms }
}

let gc: (() => void) | undefined

/** Left to itself, V8 lets the remains of several huge bodies pile up first. */
function collectGarbage(): void {
  if (!gc) setFlagsFromString('--expose-gc')
  gc ??= runInNewContext('gc')
  gc?.()
}

function withBytes(value: unknown, change: (bytes: Uint8Array) => Uint8Array): unknown {
  if (value instanceof Uint8Array) return change(value)
  if (typeof value !== 'object' || value === null) return value
  if (Array.isArray(value)) return value.map((item) => withBytes(item, change))
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withBytes(item, change)]))
}
