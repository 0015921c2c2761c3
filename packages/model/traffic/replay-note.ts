import { type HeaderList, headerValue } from './headers.js'

/** The response header in which the write library says what it did to a replayed read. */
export const REPLAY_NOTE_HEADER = 'x-understudy-note'

/**
 * - `write`: the read tried to write to the database, and was refused;
 * - `call`: it tried to reach another system or a file, and was blocked;
 * - `memory`: its answer may show what a rehearsal left in the process's memory.
 */
export type ReplayNote = 'write' | 'call' | 'memory'

export function replayNoteIn(headers: HeaderList): ReplayNote | undefined {
  return headerValue(headers, REPLAY_NOTE_HEADER) as ReplayNote | undefined
}
