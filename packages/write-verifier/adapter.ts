import type { Stop } from '../model/writes/prediction.js'
import type { Finished, Limits } from '../rehearsal/dialect.js'
import type { Backend, Rehearsal } from '../rehearsal/rehearsal.js'

/** Connects one database driver, pg or mysql2, to rehearsals. */
export interface DriverAdapter {
  /** Resolves once statements can be parsed. */
  ready: Promise<unknown>
  start(limits: Limits): DriverRehearsal
  /** Closes the rehearsals' own connections. */
  close(): Promise<void>
}

/** The part of a rehearsal that does not depend on the driver. */
export type RehearsalHandle = Pick<Rehearsal<Backend>, 'stop' | 'stopped' | 'isOver' | 'disconnect'>

/** A rehearsal that an adapter has started. */
export interface DriverRehearsal {
  rehearsal: RehearsalHandle
  /** Gives the prediction. Even a rehearsal that ran no query must switch the journal on. */
  finish(): Promise<Finished | undefined>
}

export const SECOND_DATABASE: Stop = { reason: 'second-database', detail: 'the request uses a second database or role' }

/** Both drivers give a list only if there are several results. */
export function oneOrAll<T>(results: T[]): T | T[] {
  return results.length === 1 ? (results[0] as T) : results
}
