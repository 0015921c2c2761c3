import type { Cursor } from '../model/paths/cursor.js'
import type { HeaderList } from '../model/traffic/headers.js'
import type { Limits } from './limits.js'
import type { Media } from './media.js'
import type { Value } from './value.js'

/**
 * How comparing and masking read one body format. To add a format, write one file in `formats/` that exports such an
 * entry, and list it in `FORMATS` in `content.ts`, before `plainText`, which takes every `text/` type.
 *
 * Give it `print` if it has `read`, or the paths that settings mask will not reach into its kept bodies. A body that is
 * not printed is masked as text by `MaskingEditor.body`.
 */
export interface BodyFormat {
  /** The media types that promise this format. */
  types: RegExp
  /** Gives the tree that is compared, or undefined if the body is malformed. It is then compared line by line. */
  read?(content: Content): Value | undefined
  /**
   * Spares two nearly equal bodies the reading. It is true only if both are well-formed and within their limits, and
   * their trees are the same but for some values, each pair of which `agrees` at its place below `root`. It may give
   * false at any point: the bodies are then read whole, which is how every difference is found.
   */
  skim?<T>(ours: Content, theirs: Content, root: Cursor<T>, agrees: Agrees<T>): boolean
  /**
   * Gives the body as UTF-8 text, with each name and value put through `editor`, or undefined if it is malformed.
   * Reading the result must give the same tree as reading the body, apart from the edits.
   */
  print?(content: Content, editor: Editor): string | undefined
  /** `print` is tried on text of any media type, since servers often mislabel this format. */
  sniffed?: true
  /** The body is never taken for text, so a malformed one is compared as bytes. */
  binary?: true
  /** A byte order mark is no part of the content. */
  ignoresBom?: true
  /** Finds the charset that a body declares for itself. That of `Content-Type` comes first. */
  charsetIn?(bytes: Buffer): string | undefined
}

export type Agrees<T> = (ours: Value, theirs: Value, place: Cursor<T>) => boolean

/** A body without its content encoding. */
export interface Content {
  bytes: Buffer
  /** False if the encoding could not be undone. `bytes` are then as they were sent. */
  intact: boolean
  media: Media
  format: BodyFormat | undefined
  limits: Limits
  /** How many other bodies hold this one. */
  nesting: number
  /** The decoded text, or undefined if the body is binary. */
  text(): string | undefined
  /** The tree that the media type promises, or undefined if it promises none or the body is malformed. */
  structure(): Value | undefined
  /** Opens a body that this one holds. */
  part(bytes: Buffer, headers: HeaderList): Content
}

/** Lists the members of an object, a form or an element, each with its value if that is plain text or a number. */
export type Members = () => Iterable<[name: string, value: unknown]>

/** Stands at one place in a body that is being printed, and says what to print there. Masking implements it. */
export interface Editor {
  /** Moves to a member of an object. `index` counts the earlier members of that name, where names may repeat. */
  member(name: string, index?: number): Editor
  /** Moves to a field of a form or a query. `value` is still percent-encoded. */
  parameter(name: string, index: number, value: string): Editor
  /** Moves to an item of a list. */
  item(index: number): Editor
  /** The same place, where each member can be edited in view of the others. */
  among(members: Members): Editor
  /** The name of one of the members here. */
  name(name: string): string
  text(value: string): string
  /** The text to print in place of a number, or undefined to keep it. */
  number(literal: string): string | undefined
  /** The text to print in place of a value that is not text, or undefined to keep it. */
  bytes(value: Buffer): string | undefined
  headers(headers: HeaderList): string[]
  body(content: Content): string
}

/** Gives a function that says how often it was given a name before. */
export function nameCounter(): (name: string) => number {
  const counts = new Map<string, number>()
  return (name) => {
    const count = counts.get(name) ?? 0
    counts.set(name, count + 1)
    return count
  }
}
