import { AsyncLocalStorage } from 'node:async_hooks'
import type { EventEmitter } from 'node:events'
import type { LimitFunction } from 'p-limit'
import type { OutboundRecorder } from '../rehearsal/outbound.js'
import type { RehearsalHandle } from './adapter.js'

export interface RehearsalScope {
  kind: 'rehearsal'
  rehearsal: RehearsalHandle
  outbound: OutboundRecorder
}

/**
 * The kind of request that the running code serves. It decides where a query goes: a rehearsal's into a transaction
 * that cannot commit, a replay's to its own connection but read-only, and an ordinary request's on unchanged.
 */
export type Scope = RehearsalScope | { kind: 'replay' } | { kind: 'ordinary' }

const storage = new AsyncLocalStorage<Scope | undefined>()

export function currentScope(): Scope | undefined {
  return storage.getStore()
}

export function currentRehearsal(): RehearsalScope | undefined {
  const scope = storage.getStore()
  return scope?.kind === 'rehearsal' ? scope : undefined
}

export function inScope<T>(scope: Scope | undefined, work: () => T): T {
  return storage.run(scope, work)
}

/** Runs `work` outside any scope, so that sockets and timers which outlive a request are not taken for its own. */
export function unscoped<T>(work: () => T): T {
  return storage.run(undefined, work)
}

/** Gives a function that always runs `call` in `scope`. */
export function boundTo<A extends unknown[], T>(scope: Scope | undefined, call: (...args: A) => T): (...args: A) => T {
  return (...args) => storage.run(scope, call, ...args)
}

/** Listeners otherwise run in the scope of whoever emits, which for a request's body is its socket. */
export function bindEvents(scope: Scope, ...emitters: EventEmitter[]): void {
  for (const emitter of emitters) emitter.emit = boundTo(scope, emitter.emit.bind(emitter))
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
