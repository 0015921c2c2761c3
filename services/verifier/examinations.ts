import { deserialize, serialize } from 'node:v8'
import type { Comparison } from '../../packages/compare/comparator.js'
import { type Context, judgeRetry, type Pair, type RetryJudgement } from '../../packages/compare/index.js'
import type { ApiSettings, GlobalSettings } from '../../packages/model/settings.js'
import { type Judge, judges } from '../../packages/replay/judge.js'
import { keepExample } from './examples.js'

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

/** Unlike a message between threads, `serialize` keeps Buffers as Buffers, and copies no more than each one shows. */
export function pack(order: Order): Buffer {
  return serialize(order)
}

/** The thread's entry point. */
export default function performPacked(packed: Uint8Array): { result: unknown; ms: number } {
  const { name, args, global, settings, maskKey }: Order = deserialize(packed)
  const judge = judges(maskKey)(global, { settings })
  const started = performance.now()
  return { result: perform(judge, name, args), ms: performance.now() - started }
}
