import { getHeapStatistics, setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import type { Comparison } from '../../packages/compare/comparator.js'
import type { Context } from '../../packages/compare/headers.js'
import { judgeRetry, type Pair, type RetryJudgement } from '../../packages/compare/retry.js'
import { type Judge, judges } from '../../packages/judge/judge.js'
import type { ApiSettings, GlobalSettings } from '../../packages/model/settings/settings.js'
import { keepExample } from './recording/examples.js'

const TIDY_BYTES = 32 * 2 ** 20

/** All work that opens a body. Each is pure, and takes and gives plain data, so that it can run on any thread. */
export const EXAMINATIONS = {
  compare: ({ compare }: Judge, ...args: Parameters<Judge['compare']>): Comparison => compare(...args),
  judgeRetry: ({ compare }: Judge, context: Context, first: Pair, fresh: Pair): RetryJudgement =>
    judgeRetry(compare, context, first, fresh),
  keepExample,
}
export type Examination = keyof typeof EXAMINATIONS

export interface Order {
  name: Examination
  args: unknown[]
  global: GlobalSettings
  settings: ApiSettings
  maskKey: Buffer
}

export function perform(judge: Judge, name: Examination, args: unknown[]): unknown {
  return Reflect.apply(EXAMINATIONS[name], undefined, [judge, ...args])
}

/** A message between threads would take along all the memory behind each Buffer, so each is copied out, and moved. */
export function pack(order: Order): { packed: unknown; transferList: ArrayBuffer[] } {
  const transferList: ArrayBuffer[] = []
  const packed = withBytes(order, (bytes) => {
    const copy = new Uint8Array(bytes)
    transferList.push(copy.buffer)
    return copy
  })
  return { packed, transferList }
}

/** The thread's entry point. */
export default function performPacked(packed: unknown): { result: unknown; ms: number } {
  const { name, args, global, settings, maskKey } = withBytes(packed, ({ buffer }) => Buffer.from(buffer)) as Order
  const judge = judges(maskKey)(global, { settings })
  const started = performance.now()
  const result = perform(judge, name, args)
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
