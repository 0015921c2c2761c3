import type { Editor, Members } from '../body/format.js'
import type { PageSelector } from '../body/html/select.js'
import type { Cursor } from '../model/paths/cursor.js'
import type { Memory, Siblings } from './siblings.js'
import type { Kind, Tokenize } from './token.js'

export type Setting = 'add' | 'exempt'

/** What holds for every place of a message. */
export interface Shared {
  token: Tokenize
  /** Masks only what the first edition of the defaults did. */
  isFirstEdition: boolean
  /** Whether the settings exempt `$.path`. */
  keepsPaths: boolean
  /** Learns of a text of which only parts were masked. */
  onParts?(masked: string, real: string): void
  /** The settings that name places in pages. */
  selectors: [PageSelector, Setting][]
  /** The settings at the root of JSON in a page, given the paths inside it that selectors name. */
  settingsInPage(paths: [string, Setting][]): Cursor<Setting>
  /** What each text and attribute of the pages became. */
  pageEdits?: Map<string, string>
  /** Is filled while messages are masked. */
  memory?: Memory
  /** What an earlier `memory` holds is masked wherever it stands. */
  recalled?: Memory
  /** Stands in wherever the siblings of a field are not given. */
  siblings?: Siblings
}

/** A place in a message, with what the names and settings on the way there say about it. */
export interface Scope extends Editor {
  shared: Shared
  token: Tokenize
  settings: Cursor<Setting>
  /** Set where every value is masked, or none. */
  all?: Kind | 'exempt'
  member(name: string, index?: number): Scope
  item(index: number): Scope
  among(members: Members): Scope
  /** The same place, where a value is masked only for its own look or name. */
  byLook(): Scope
  /** A place in a page. `all` is what the page says of it, and `paths` what the settings say of JSON there. */
  inPage(all: Scope['all'], paths: [string, Setting][], token: Tokenize): Scope
  /** What is kept of a body that is not text: a token and a size. */
  binaryBody(bytes: Buffer): string
}
