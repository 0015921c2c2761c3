import type { Socket } from 'node:net'
import { type Frame, splitFrames } from './frames.js'

const MAX_LOGIN_BYTES = 10_000
const MAX_MESSAGE_BYTES = 64 * 2 ** 20
const READ_AHEAD_BYTES = 2 ** 20

/** A client's messages. Both calls reject once the client is gone, or has sent something that is no message. */
export interface MessageReader {
  next(): Promise<Frame>
  peek(): Promise<Frame>
  /** Lifts the size limit that holds until the client has logged in. */
  trust(): void
}

export function messageReader(socket: Socket): MessageReader {
  let frames: Frame[] = []
  let position = 0
  let unread = 0
  let limit = MAX_LOGIN_BYTES
  let failure: unknown
  let wake: (() => void) | undefined
  const split = splitFrames(
    () => limit,
    (frame) => {
      frames.push(frame)
      unread += frame.length
    },
  )
  socket.on('data', (chunk: Buffer) => {
    try {
      if (!failure) split(chunk)
    } catch (error) {
      failure = error
    }
    if (unread > READ_AHEAD_BYTES) socket.pause()
    wake?.()
  })
  socket.once('close', () => {
    failure ??= new Error('the client is gone')
    wake?.()
  })

  async function read(advance: boolean): Promise<Frame> {
    while (position === frames.length || socket.destroyed) {
      if (failure) throw failure
      frames = []
      position = unread = 0
      socket.resume()
      await new Promise<void>((resolve) => {
        wake = resolve
      })
    }
    return frames[advance ? position++ : position] as Frame
  }

  return {
    next: () => read(true),
    peek: () => read(false),
    trust() {
      limit = MAX_MESSAGE_BYTES
    },
  }
}
