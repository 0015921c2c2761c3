import { connect, type Socket } from 'node:net'
import { connectClient } from '../../../packages/database/postgres/connect.js'
import { sqlError } from '../../../packages/database/postgres/errors.js'
import {
  CANCEL_REQUEST,
  type Frame,
  frame,
  frameOf,
  int16,
  int32,
  splitFrames,
  typeOf,
} from '../../../packages/database/postgres/frames.js'
import type { Run } from '../../../packages/database/run.js'
import { hangUp } from '../../../packages/rehearsal/hang-up.js'
import { STARTUP_OPTIONS } from '../../../packages/rehearsal/postgres/opening.js'
import { serverError } from './errors.js'
import { resultOf, textOf } from './results.js'

const MAX_RESULT_BYTES = 256 * 2 ** 20

/** A statement's parameters as the client sent them, and the formats that it wants its columns in. */
export interface Binding {
  types: number[]
  formats: number[]
  values: (Buffer | null)[]
  resultFormats: number[]
}

export const UNBOUND: Binding = { types: [], formats: [], values: [], resultFormats: [] }
export const SYNC: Frame = frame('S')
export const EXECUTE: Frame = frame('E', '', int32(0))

/** A connection to the database. pg logs in; after that messages pass unparsed, since pg cannot read binary rows. */
export interface Backend {
  /** Sends messages that end in one Sync or Query, and gives the answer. Calls may overlap, and keep their order. */
  ask(...frames: Frame[]): Promise<Frame[]>
  run: Run
  /** The settings that the server reported at login. */
  reported: Map<string, string>
  cancel(): void
  isOpen(): boolean
  closed: Promise<void>
  close(): Promise<void>
}

interface Pending {
  frames: Frame[]
  bytes: number
  error?: Error
  resolve(frames: Frame[]): void
  reject(error: Error): void
}

export function parseFrame(sql: string, types: number[], name = ''): Frame {
  return frameOf('P', [name, sql, int16(types.length), ...types.map(int32)])
}

export function bindFrame({ formats, values, resultFormats }: Binding, name = ''): Frame {
  const list = (codes: number[]): Buffer[] => [codes.length, ...codes].map(int16)
  const sized = values.flatMap((value) => (value ? [int32(value.length), value] : int32(-1)))
  return frameOf('B', ['', name, ...list(formats), int16(values.length), ...sized, ...list(resultFormats)])
}

/** Connects with the options that make the session read-only by default. */
export async function openBackend(url: string): Promise<Backend> {
  const reported = new Map<string, string>()
  const client = await connectClient(url, { connectionTimeoutMillis: 5000, keepAlive: true }, (unconnected) => {
    // Options in the URL would replace those of the configuration.
    const startup = Reflect.get(unconnected, 'connectionParameters')
    startup.options = `${startup.options ?? ''} ${STARTUP_OPTIONS}`
    startup.fallback_application_name = 'understudy db-proxy'
    unconnected.connection.on('parameterStatus', (status) => reported.set(status.parameterName, status.parameterValue))
  })

  const socket = client.connection.stream as Socket
  const pending: Pending[] = []
  const prepared = new Set<string>()
  const lost = (): Error => sqlError('08006', 'the connection to the database was lost')
  const split = splitFrames(() => MAX_RESULT_BYTES, receive)
  socket.removeAllListeners('data').on('data', (chunk) => {
    try {
      split(chunk)
    } catch {
      socket.destroy()
    }
  })
  const closed = new Promise<void>((resolve) => socket.once('close', () => resolve())).then(() => {
    for (const { error, reject } of pending.splice(0)) reject(error ?? lost())
  })

  function receive(message: Frame): void {
    const asked = pending[0]
    if (!asked) return
    const type = typeOf(message)
    if (type === 'Z') {
      pending.shift()
      if (asked.error) asked.reject(asked.error)
      else asked.resolve(asked.frames)
    } else if (type === 'E') asked.error ??= serverError(message)
    else if (!asked.error) {
      asked.frames.push(message)
      asked.bytes += message.length
      if (asked.bytes <= MAX_RESULT_BYTES) return
      asked.frames = []
      asked.error = sqlError('54000', 'a result through the proxy may have at most 256 MB')
    }
  }

  function ask(...frames: Frame[]): Promise<Frame[]> {
    if (!socket.writable) return Promise.reject(lost())
    // Messages that are sent in one tick leave in one packet.
    if (!socket.writableCorked) {
      socket.cork()
      process.nextTick(() => socket.uncork())
    }
    socket.write(frames.length > 1 ? Buffer.concat(frames) : (frames[0] as Frame))
    return new Promise((resolve, reject) => pending.push({ frames: [], bytes: 0, resolve, reject }))
  }

  return {
    ask,
    reported,
    closed,
    async run(sql, params = [], name = '') {
      if (!name && params.length === 0) return resultOf(await ask(frame('Q', sql))).rows.map(textOf)
      const parse = prepared.has(name) ? [] : [frame('C', `S${name}`), parseFrame(sql, [], name)]
      const answer = await ask(...parse, bindFrame({ ...UNBOUND, values: params.map(asText) }, name), EXECUTE, SYNC)
      if (name) prepared.add(name)
      return resultOf(answer).rows.map(textOf)
    },
    cancel() {
      const { host, port } = client
      const key = ['processID', 'secretKey'].map((name) => Reflect.get(client, name))
      connect(host.startsWith('/') ? { path: `${host}/.s.PGSQL.${port}` } : { host, port })
        .on('error', () => {})
        .end(Buffer.concat([16, CANCEL_REQUEST, ...key].map(int32)))
        .resume()
    },
    isOpen: () => socket.writable,
    close() {
      if (socket.writable && pending.length === 0) socket.write(frame('X'))
      return hangUp(socket)
    },
  }
}

function asText(value: unknown): Buffer | null {
  if (value === null || value === undefined) return null
  if (!Array.isArray(value)) return Buffer.from(String(value))
  return Buffer.from(`{${value.map((item) => `"${String(item).replace(/["\\]/g, '\\$&')}"`).join()}}`)
}
