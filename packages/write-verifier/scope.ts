import { AsyncLocalStorage } from 'node:async_hooks'
import type { EventEmitter } from 'node:events'
import type { LimitFunction } from 'p-limit'
import type { ReplayNote } from '../model/traffic/replay-note.js'
import type { OutboundRecorder } from '../rehearsal/outbound.js'
import { entryOf } from '../runtime/maps.js'
import type { RehearsalHandle } from './adapter.js'

interface Restricted {
  outbound: OutboundRecorder
  /** The temporary files and folders that it made, to be removed at its end. Absent if it may make none. */
  temporary?: string[]
}

/** Its queries run in a transaction that cannot commit. */
export interface RehearsalScope extends Restricted {
  kind: 'rehearsal'
  rehearsal: RehearsalHandle
  /** The tables that were written in it by work which may not have been its own. */
  adopted: Set<string>
  /** It gave a prediction, and was not stopped. */
  completed?: boolean
}

/** Its queries run on their own connection, but read-only: a replayed read, a health check or background work. */
export interface ReadScope extends Restricted {
  kind: 'read'
  ended?: boolean
  queried?: boolean
  note?: ReplayNote
}

export type RestrictedScope = RehearsalScope | ReadScope

/** What the running code works for, going by its async context. Nothing is refused in the scope `own`. */
export type Scope = RestrictedScope | { kind: 'own' }

const OWN: Scope = { kind: 'own' }
const plainEmits = new WeakMap<EventEmitter, EventEmitter['emit']>()
const storage = new AsyncLocalStorage<Scope | undefined>()

/** Queues and timers can lose or mix up this scope. What code may do is decided by `restriction` in `role.ts`. */
export function currentScope(): Scope | undefined {
  return storage.getStore()
}

export function inScope<T>(scope: Scope | undefined, work: () => T): T {
  return storage.run(scope, work)
}

/** Runs the library's own `work` unrestricted. It must not call back into the application. */
export function unrestricted<T>(work: () => T): T {
  return storage.run(OWN, work)
}

/** Runs `work` outside any request's scope, so that sockets and timers which outlive a request do not keep it. */
export function unscoped<T>(work: () => T): T {
  return storage.getStore() === OWN ? work() : storage.run(undefined, work)
}

/** Gives a function that always runs `call` in `scope`. */
export function boundTo<A extends unknown[], T>(scope: Scope | undefined, call: (...args: A) => T): (...args: A) => T {
  return (...args) => storage.run(scope, call, ...args)
}

/** Listeners otherwise run in the scope of whoever emits, which for a request's body is its socket. */
export function bindEvents(scope: Scope | undefined, ...emitters: EventEmitter[]): void {
  for (const emitter of emitters) {
    const emit = entryOf(plainEmits, emitter, () => emitter.emit.bind(emitter))
    emitter.emit = boundTo(scope, emit)
  }
}

/** Runs a method outside any scope, but its callbacks in the caller's. */
export function detached(args: unknown[], proceed: (...args: unknown[]) => unknown): unknown {
  const scope = currentScope()
  return unscoped(() =>
    proceed(...args.map((arg) => (typeof arg === 'function' ? boundTo(scope, arg as typeof proceed) : arg))),
  )
}

/** Runs `work` outside any scope, after the connection's earlier work. p-limit keeps the context of its caller. */
export function enqueue<T>({ queue }: { queue: LimitFunction }, work: () => Promise<T>): Promise<T> {
  return unscoped(() => queue(work))
}
