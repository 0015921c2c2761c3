import { AsyncLocalStorage } from 'node:async_hooks'
import type { EventEmitter } from 'node:events'
import type { OutboundRecorder } from '../rehearsal/outbound.js'
import type { Rehearsal } from '../rehearsal/rehearsal.js'
import type { PgBackend, PgVisit } from './pg-backend.js'

export interface RehearsalScope {
  kind: 'rehearsal'
  rehearsal: Rehearsal<PgBackend>
  outbound: OutboundRecorder
  database: PgVisit
}

/** The kind of request that the running code works for. */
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

/** Runs `work` for no request, so that sockets and timers which outlive this one are not taken for its own. */
export function unscoped<T>(work: () => T): T {
  return storage.run(undefined, work)
}

export function boundTo<A extends unknown[], T>(scope: Scope | undefined, call: (...args: A) => T): (...args: A) => T {
  return (...args) => storage.run(scope, call, ...args)
}

/** Listeners otherwise run in the scope of whoever emits, which for a request's body is its socket. */
export function bindEvents(scope: Scope, ...emitters: EventEmitter[]): void {
  for (const emitter of emitters) emitter.emit = boundTo(scope, emitter.emit.bind(emitter))
}
