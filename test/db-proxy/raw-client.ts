import { once } from 'node:events'
import { connect } from 'node:net'
import { frame, frameOf, int16, int32, splitFrames, typeOf } from '../../packages/database/postgres/frames.js'
import { serverError } from '../../services/db-proxy/wire/errors.js'

export const parse = (sql, name = '', types = []) => frameOf('P', [name, sql, int16(types.length), ...types.map(int32)])
export const execute = (portal = '', rows = 0) => frame('E', portal, int32(rows))
export const describeIt = (what) => frame('D', what)
export const query = (sql) => frame('Q', sql)
export const SYNC = frame('S')

export function bind({ portal = '', statement = '', formats = [], values = [], results = [] } = {}) {
  const list = (codes) => [codes.length, ...codes].map(int16)
  const sized = values.flatMap((value) => (value === null ? int32(-1) : [int32(value.length), Buffer.from(value)]))
  return frameOf('B', [portal, statement, ...list(formats), int16(values.length), ...sized, ...list(results)])
}

/** A client that sends whatever messages it is given, to a server that asks for no password. */
export async function rawClient(url, version = 3 << 16) {
  const { port, username, pathname } = new URL(url)
  const socket = connect(Number(port), '127.0.0.1').on('error', () => {})
  const received = []
  const split = splitFrames(
    () => 2 ** 30,
    (message) => received.push(message),
  )
  socket.on('data', (chunk) => {
    split(chunk)
    socket.emit('news')
  })
  socket.on('close', () => socket.emit('news'))

  /** Gives the answers as text, once each Sync and Query has had its own, or the connection has ended. */
  async function send(messages, expected = messages.filter((message) => 'SQF'.includes(typeOf(message))).length) {
    socket.write(Buffer.concat(messages))
    while (!socket.destroyed && received.filter((each) => typeOf(each) === 'Z').length < expected)
      await once(socket, 'news')
    return received
      .splice(0)
      .filter((message) => typeOf(message) !== 'N')
      .map((message) =>
        typeOf(message) === 'E'
          ? `E ${serverError(message).code}`
          : `${typeOf(message)} ${message.toString('latin1', 5)}`,
      )
  }
  const startup = frame('_', int32(version), 'user', username, 'database', pathname.slice(1), '').subarray(1)
  return { greeting: await send([startup], 1), send, socket }
}
