import type { Call, Statement } from '../../../packages/rehearsal/dialect.js'
import type { Work } from '../../../packages/rehearsal/postgres/classify.js'
import type { Status } from '../../../packages/rehearsal/transactions.js'
import type { Backend } from '../wire/backend.js'
import type { Result } from '../wire/results.js'
import type { Settings } from './settings.js'

export type Link = Pick<Backend, 'ask' | 'run' | 'cancel'>

/** Where one client's statements run: in a rehearsal, or read-only on a connection of its own. */
export interface Venue {
  execute(statement: Statement<Work>, settings: Settings, call: (link: Link) => Call<Result>): Promise<Result>
  status(): Status
  isOver(): boolean
  /** The client is gone. */
  leave(): void
}
