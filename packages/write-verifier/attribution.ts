import { LRUCache } from 'lru-cache'
import { ANY_TABLE } from '../model/writes/prediction.js'
import { asRefusal } from './block.js'
import { currentRole, isBackground, openRehearsal, restriction } from './role.js'
import { currentScope, type RestrictedScope } from './scope.js'

const MAX_TABLES = 100
const DEFERRED_MS = 10 * 60_000
const READ_ONLY = '25006'
const BEGINS = /^\s*(begin|start\s+transaction)\b/i
const ENDS = /(^|;)\s*(commit|end|abort|rollback)(\s+(work|transaction))?[\s;]*$/i

/** The tables that the process wrote by itself before it first rehearsed, as scheduled jobs do. */
const scheduled = new Set<string>()
/** The other tables that it has tried to write between rehearsals. Those writes may be a rehearsed request's. */
const deferred = new LRUCache<string, true>({ max: MAX_TABLES, ttl: DEFERRED_MS })

/** One connection of the application's. */
export interface Session {
  /** The real connection is in a transaction, whose statements must not move into a rehearsal halfway. */
  inTransaction?: boolean
}

/** Where one query goes. */
export interface Attribution {
  /** Undefined if the query runs unchanged. */
  scope: RestrictedScope | undefined
  /** Takes the error, if any, of a query that ran read-only. */
  failed(error: unknown): void
}

/** Decides whose query this is. `written` gives the bare names of the tables that it writes, or `ANY_TABLE`. */
export function attribute(session: Session, sql: string, written: () => string[]): Attribution {
  const caller = currentScope()
  const scope = restriction(!session.inTransaction)
  if (scope?.kind === 'rehearsal') {
    if (scope !== caller) for (const table of written()) scope.adopted.add(table)
    return { scope, failed() {} }
  }

  if (currentRole() !== 'serving')
    session.inTransaction = (session.inTransaction || BEGINS.test(sql)) && !ENDS.test(sql)
  if (scope) scope.queried = true
  else if (!caller && currentRole() === 'undecided' && scheduled.size < MAX_TABLES) {
    for (const table of written()) scheduled.add(table)
  }
  return {
    scope,
    failed(error) {
      const { code, sqlState = code } = (error ?? {}) as { code?: string; sqlState?: string }
      if (!scope || sqlState !== READ_ONLY) return
      asRefusal(error as Error)
      scope.note = 'write'
      // The open rehearsal may be waiting for this very write.
      openRehearsal()?.adopted.add(ANY_TABLE)
      const wasStopped = caller?.kind === 'rehearsal' && !caller.completed
      if (!isBackground(scope) || wasStopped) return
      for (const table of written())
        if (caller?.kind === 'rehearsal' || !scheduled.has(table)) deferred.set(table, true)
    },
  }
}

/** The tables that a rehearsed request may go on to write after its rehearsal has ended. */
export function deferredTables(): string[] {
  return [...deferred.keys()]
}

/** A table's name in lower case, without its schema and quotes. */
export function bareName(name: string): string {
  return (/"((?:[^"]|"")*)"$|[^.]*$/.exec(name) as string[]).findLast(Boolean)?.toLowerCase() ?? name
}
