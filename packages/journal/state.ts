import { UsageError } from '../runtime/usage-error.js'

/** How long entries are kept, and so how late a window can still be read. */
export const RETENTION_MS = 10 * 60_000
/** The furthest ahead that one call can keep the journal logging. */
export const MAX_ARMED_MS = 2 * 60_000

export const OUTDATED =
  "an earlier release installed it, and after a restore its triggers can fail the applications' writes"

export interface JournalStatus {
  installed: boolean
  /** Why it does not work. While there is one, no write is a `match`. */
  fault?: string
  /** What `install` would put right in a journal that works. */
  risk?: string
  /** Whether it is logging now, because a verified write is in flight. */
  logging: boolean
  covered: number
  /** Tables whose triggers are missing or disabled. While there is one, no write is a `match`. */
  uncovered: string[]
  entries: number
}

/** What decides whether writes can be verified on a database, as one role sees it. */
export interface DatabaseSurvey {
  product: 'PostgreSQL' | 'MySQL' | 'MariaDB'
  version: string
  /** By the server's clock. */
  now: number
  isReplica?: boolean
  /** Tables of which this role cannot read every row and column. */
  unreadable: string[]
  /** Something through which a statement can write where no rollback reaches. */
  unsafeFeature?: string
}

export function tableIsBusy(table: string): UsageError {
  return new UsageError(`A long transaction is using ${table}. Run the command again once it has ended`)
}
