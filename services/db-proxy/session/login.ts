import type { Socket } from 'node:net'
import { type SecureContext, TLSSocket } from 'node:tls'
import { sqlError } from '../../../packages/database/postgres/errors.js'
import { CANCEL_REQUEST, frame, GSS_REQUEST, int32, SSL_REQUEST } from '../../../packages/database/postgres/frames.js'
import { type MessageReader, messageReader, peek, readStartup } from '../../../packages/database/postgres/reader.js'
import type { PasswordCheck } from '../wire/scram.js'
import { type Settings, startupSettings } from './settings.js'

const MAX_MESSAGE_BYTES = 64 * 2 ** 20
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

/** Negotiates TLS and authenticates a client, or reads its cancel request. Throws the error to send to it. */
export async function logIn(client: ClientConnection, rules: LoginRules): Promise<LoginResult> {
  const { tls, checkPassword } = rules
  function secure(): void {
    const options = { isServer: true, secureContext: tls, ALPNProtocols: ['postgresql'] }
    const secured = new TLSSocket(client.socket, options)
    client.socket = secured.on('error', () => secured.destroy())
  }
  if (tls && (await peek(client.socket, 1))[0] === TLS_HANDSHAKE) secure()

  for (;;) {
    const fields = await readStartup(client.socket)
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
    reader.setLimit(MAX_MESSAGE_BYTES)
    return { reader, settings: startupSettings(given) }
  }
}
