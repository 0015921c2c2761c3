import type { Socket } from 'node:net'
import { type Frame, frame } from '../../../packages/database/postgres/frames.js'
import type { Status } from '../../../packages/rehearsal/transactions.js'
import { differing, type Settings } from '../session/settings.js'

const FLUSH_BYTES = 64 * 1024
const ready = (status: string): Frame => frame('Z', Buffer.from(status))
const READY: Record<Status, Frame> = { idle: ready('I'), open: ready('T'), failed: ready('E') }

/** Buffers the messages for a client, and sends them together when it waits for an answer. */
export interface MessageWriter {
  send(message: Frame): void
  flush(): void
  /** Reports changed settings and the transaction's status, and flushes. */
  ready(status: Status, settings: Settings): void
  /** Pending while the client reads more slowly than it asks. */
  drain(): Promise<void> | undefined
}

/** `reported` are the settings that the server tells its clients of, as they are with `startup`. */
export function messageWriter(socket: Socket, reported: Settings, startup: Settings): MessageWriter {
  let frames: Frame[] = []
  let bytes = 0
  let told = startup

  function flush(): void {
    if (bytes > 0) socket.write(Buffer.concat(frames, bytes))
    frames = []
    bytes = 0
  }

  function send(message: Frame): void {
    frames.push(message)
    bytes += message.length
    if (bytes > FLUSH_BYTES) flush()
  }

  return {
    send,
    flush,
    ready(status, settings) {
      for (const changed of differing(told, settings)) {
        const [name, initial] = [...reported].find(([each]) => each.toLowerCase() === changed) ?? []
        const value = settings.get(changed)
        if (name) send(frame('S', name, (value === startup.get(changed) ? initial : value) as string))
      }
      told = settings
      send(READY[status])
      flush()
    },
    drain() {
      if (!socket.writableNeedDrain) return undefined
      return new Promise((resolve) => {
        const done = (): void => {
          socket.off('drain', done).off('close', done)
          resolve()
        }
        socket.on('drain', done).on('close', done)
      })
    },
  }
}
