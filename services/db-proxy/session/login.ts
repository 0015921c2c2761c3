import type { Socket } from 'node:net'
import { type SecureContext, TLSSocket } from 'node:tls'
import { Fields, frame, int32 } from '../../../packages/database/postgres/frames.js'
import { type MessageReader, messageReader } from '../../../packages/database/postgres/reader.js'
import { sqlError } from '../../../packages/rehearsal/postgres/errors.js'
import { CANCEL_REQUEST } from '../wire/backend.js'
import type { PasswordCheck } from '../wire/scram.js'
import { type Settings, startupSettings } from './settings.js'

const SSL_REQUEST = 80877103
const GSS_REQUEST = 80877104
const MAX_STARTUP_BYTES = 10_000
export const TLS_HANDSHAKE = 0x16

/** Who may log in, and how. */
export interface LoginRules {
  user: string
  database: string
  checkPassword?: PasswordCheck
  /** With it, TLS is required. */
  tls?: SecureContext
}

/** A client's connection. Its socket is replaced when TLS begins. */
export interface ClientConnection {
  socket: Socket
}

export type LoginResult = { cancels: string } | { reader: MessageReader; settings: Settings }

/** Takes a client from its first byte until it is authenticated. Throws the error that it is to be sent. */
export async function logIn(client: ClientConnection, rules: LoginRules): Promise<LoginResult> {
  const { tls, checkPassword } = rules
  function secure(): void {
    const options = { isServer: true, secureContext: tls, ALPNProtocols: ['postgresql'] }
    const secured = new TLSSocket(client.socket, options)
    client.socket = secured.on('error', () => secured.destroy())
  }
  if (tls && (await peek(client.socket, 1))[0] === TLS_HANDSHAKE) secure()

  for (;;) {
    const length = (await peek(client.socket, 4)).readInt32BE()
    if (length < 8 || length > MAX_STARTUP_BYTES) throw sqlError('08P01', 'invalid length of startup packet')
    await peek(client.socket, length)
    const fields = new Fields(client.socket.read(length), 4)
    const version = fields.int32()
    if (version === CANCEL_REQUEST) return { cancels: fields.bytes().toString('hex') }
    const encrypted = client.socket instanceof TLSSocket
    if (version === SSL_REQUEST || version === GSS_REQUEST) {
      const agreed = version === SSL_REQUEST && tls && !encrypted
      client.socket.write(agreed ? 'S' : 'N')
      if (agreed) secure()
      continue
    }
    if (version >> 16 !== 3) throw sqlError('0A000', 'unsupported frontend protocol: the proxy speaks 3.0')
    if (tls && !encrypted) throw sqlError('28000', 'the proxy requires TLS')

    const { socket } = client
    const given = new Map<string, string>()
    for (let name = fields.string(); name; name = fields.string()) given.set(name, fields.string())
    const extensions = [...given.keys()].filter((name) => name.startsWith('_pq_.'))
    if (version !== 3 << 16 || extensions.length > 0) {
      socket.write(frame('v', int32(3 << 16), int32(extensions.length), ...extensions))
    }
    const reader = messageReader(socket)
    const user = given.get('user')
    const proven = await checkPassword?.((request) => {
      socket.write(request)
      return reader.next()
    })
    if (user !== rules.user || (checkPassword && !proven)) {
      throw sqlError('28P01', `password authentication failed for user "${user}"`)
    }
    if (proven) socket.write(proven)
    if ((given.get('database') || user) !== rules.database) {
      throw sqlError('3D000', `the proxy serves only the database "${rules.database}"`)
    }
    if (given.has('replication')) throw sqlError('0A000', 'the proxy does not pass replication on')
    for (const name of ['user', 'database', ...extensions]) given.delete(name)
    reader.trust()
    return { reader, settings: startupSettings(given) }
  }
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
