import type { Stop } from '../model/writes/prediction.js'
import type { Finished, Limits } from '../rehearsal/dialect.js'
import type { Backend, Rehearsal } from '../rehearsal/rehearsal.js'

/** All that is particular to one database driver. */
export interface DriverAdapter {
  /** Resolves once statements can be parsed. */
  ready: Promise<unknown>
  start(limits: Limits): DriverRehearsal
  /** Closes the rehearsals' own connections. */
  close(): Promise<void>
}

/** A rehearsal, as far as it is the same for every driver. */
export type RehearsalHandle = Pick<Rehearsal<Backend>, 'stop' | 'stopped' | 'isOver' | 'disconnect'>

/** What one rehearsal has to do with the database. */
export interface DriverRehearsal {
  rehearsal: RehearsalHandle
  /** Predicts, and says as whom. A rehearsal that ran no query still needs the journal to watch legacy. */
  finish(): Promise<{ finished?: Finished; login?: string }>
}

export const SECOND_DATABASE: Stop = { reason: 'second-database', detail: 'the request uses a second database or role' }

/** To run such a query could commit the rehearsal's write, and to rehearse it could lose another request's. */
export const SHARED_CLIENT: Stop = {
  reason: 'unsupported',
  detail: 'a client that the rehearsal checked out was used for another request',
}
