import { currentScope, type ReadScope, type RehearsalScope, type RestrictedScope } from './scope.js'

/** A process serves or rehearses, whichever it is asked for first, and keeps that role until it exits. */
export type Role = 'undecided' | 'serving' | 'rehearsing'

let role: Role = 'undecided'
let background: ReadScope | undefined
let latest: RehearsalScope | undefined

export function currentRole(): Role {
  return role
}

/** It has no effect on a process that rehearses. */
export function startServing(): void {
  if (role === 'undecided') role = 'serving'
}

/** From now on all code is restricted. What belongs to no request or rehearsal runs in `scope`. */
export function startRehearsing(scope: ReadScope): void {
  role = 'rehearsing'
  background = scope
}

export function setLatestRehearsal(scope: RehearsalScope): void {
  latest = scope
}

export function openRehearsal(): RehearsalScope | undefined {
  return latest?.rehearsal.isOver() ? undefined : latest
}

export function isBackground(scope: RestrictedScope): boolean {
  return scope === background
}

/**
 * The scope whose limits apply to the running code, or undefined if it has none. In a process that rehearses, code
 * without a running request of its own is adopted by the open rehearsal, or else is background work.
 */
export function restriction(mayBeAdopted = true): RestrictedScope | undefined {
  const scope = currentScope()
  if (scope?.kind === 'own') return undefined
  if (role !== 'rehearsing') return scope
  if (scope && !(scope.kind === 'read' ? scope.ended : scope.rehearsal.isOver())) return scope
  return (mayBeAdopted && openRehearsal()) || background
}
