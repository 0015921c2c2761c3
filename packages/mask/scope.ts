import type { Editor } from '../body/format.js'
import type { Cursor } from '../model/paths/cursor.js'
import type { Kind, Tokenize } from './sensitive.js'

export type Setting = 'add' | 'exempt'

/** A place in a message, with what the names and settings on the way there say about it. */
export interface Scope extends Editor {
  token: Tokenize
  settings: Cursor<Setting>
  /** Set where every value is masked, or none. */
  all?: Kind | 'exempt'
  member(name: string, index?: number): Scope
  item(index: number): Scope
  /** The same place, where a value is masked only for its own look or name. */
  byLook(): Scope
  /** What is kept of a body that is not text: a token and a size. */
  binaryBody(bytes: Buffer): string
}
