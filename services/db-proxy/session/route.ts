import type { Statement, StatementRunner } from '../../../packages/rehearsal/dialect.js'
import type { Analysis } from '../../../packages/rehearsal/postgres/classify.js'
import type { Status } from '../../../packages/rehearsal/transactions.js'
import type { Backend } from '../wire/backend.js'
import type { Result } from '../wire/results.js'
import type { Settings } from './settings.js'

export type Channel = Pick<Backend, 'ask' | 'run' | 'cancel'>

/** Where one client's statements run: in a rehearsal, or read-only on a connection of its own. */
export interface Route {
  execute(
    statement: Statement<Analysis>,
    settings: Settings,
    runner: (channel: Channel) => StatementRunner<Result>,
  ): Promise<Result>
  status(): Status
  isOver(): boolean
  /** Rolls back what the client left open, once it has disconnected. */
  close(): void
}
