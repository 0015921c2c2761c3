import type { Socket } from 'node:net'
import { sqlError } from './errors.js'
import { Fields, type Frame, splitFrames } from './frames.js'

const MAX_LOGIN_BYTES = 10_000
const READ_AHEAD_BYTES = 2 ** 20

/** A client's messages. Both calls reject once the client is gone, or has sent something that is no message. */
export interface MessageReader {
  next(): Promise<Frame>
  peek(): Promise<Frame>
  /** Sets the largest size of a message. Until then, only those of a login fit. */
  setLimit(bytes: number): void
}

/** Starts to read a client's messages. Call it once the startup packet has been read. */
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
    setLimit(bytes) {
      limit = bytes
    },
  }
}

/** Reads a startup packet, which has no type byte. Its first field is a protocol version or a request code. */
export async function readStartup(socket: Socket): Promise<Fields> {
  const length = (await peek(socket, 4)).readInt32BE()
  if (length < 8 || length > MAX_LOGIN_BYTES) throw sqlError('08P01', 'invalid length of startup packet')
  await peek(socket, length)
  return new Fields(socket.read(length), 4)
}

/** The next bytes of a paused socket, which stay to be read. */
export function peek(socket: Socket, length: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    function check(): void {
      const bytes: Buffer | null = socket.read(length)
      if (!bytes && !socket.destroyed) return
      socket.off('readable', check).off('close', check)
      if (bytes?.length !== length) reject(sqlError('08P01', 'incomplete startup packet'))
      else {
        socket.unshift(bytes)
        resolve(bytes)
      }
    }
    socket.on('readable', check).on('close', check)
    check()
  })
}
