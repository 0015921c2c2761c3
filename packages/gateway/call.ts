import type { Socket } from 'node:net'
import type { Downstream } from '../http/downstream.js'
import type { HeaderList } from '../model/traffic/headers.js'
import type { SkipReason } from '../model/verdicts/verdict.js'

/** `headers` is a function, since a Node response has no list of them until one is made. */
export type HeadListener = (status: number, headers: () => HeaderList) => void

/** Is shown a call's bytes as they pass. It keeps chunks without copying them, so they must not change. */
export interface CallTap {
  /** It wants no more. */
  readonly isDone: boolean
  /** While this holds nobody reads the request's body, so back-pressure would stall it. */
  readonly awaitsBody: boolean
  requestData(chunk: Buffer): void
  requestEnd(): void
  responseHead(status: number, headers: HeaderList): void
  responseData(chunk: Buffer): void
  clientLeft(): void
  /** The response has ended; or with a reason, the exchange cannot be had. */
  finish(reason?: SkipReason): void
}

/** One request of a client's, and its answer. The plugin makes it of Node's objects, and the sidecar of bytes. */
export interface Call extends Downstream {
  /** As the request line gives it. */
  readonly target: string
  /** In the form of HTTP/1.1. */
  readonly headers: HeaderList
  /** The template under which the host application serves the request, if that is known. */
  readonly route?: string
  /** Its body turned out malformed or cut short while it was held, so it is for legacy alone. */
  readonly isBroken?: boolean
  readonly socket: Socket
  /** Takes out the headers that `drop` picks by lower-case name, before legacy sees them. */
  dropHeaders(drop: (name: string) => boolean): void
  /** Tells `listener` of the head of the answer. A call has one such listener. */
  onHead(listener: HeadListener): void
  /** Shows `tap` the request's body from its start, and the answer. It replaces any earlier tap. */
  attach(tap: CallTap): void
  /**
   * Lets the request's body arrive unread while the tap awaits it. Until the function that this gives is called, a whole
   * request stays whole for legacy, even if its client leaves.
   */
  hold(): () => void
  toLegacy(): void
}
