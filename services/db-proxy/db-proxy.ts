import { createServer, type Socket } from 'node:net'
import { createSecureContext } from 'node:tls'
import { targetOf } from '../../packages/database/postgres/connect.js'
import { peek } from '../../packages/database/postgres/reader.js'
import { type Address, listen } from '../../packages/http/listen.js'
import type { OutboundOptions } from '../../packages/rehearsal/outbound.js'
import { loadParser } from '../../packages/rehearsal/postgres/dialect.js'
import type { Log } from '../../packages/runtime/log.js'
import { UsageError } from '../../packages/runtime/usage-error.js'
import type { Keys } from '../../packages/secret/keys.js'
import { isLoopback } from './control/bypass.js'
import { createController } from './control/controller.js'
import { ownBackends } from './control/own-backends.js'
import { createHttpServer } from './control/server.js'
import { trackClients } from './session/clients.js'
import { TLS_HANDSHAKE } from './session/login.js'
import { sqlHandler } from './session/server.js'
import { scramCheck } from './wire/scram.js'

const FIRST_BYTE_MS = 10_000

export interface DbProxyOptions extends Address {
  database: string
  /** What clients log in with, instead of the user and password of `database`. */
  login?: { user?: string; password?: string }
  /** Without them no gateway can open a rehearsal, and the proxy is read-only. */
  keys?: Keys
  tls?: { cert: string; key: string }
  outbound?: OutboundOptions
  /** The flag that sets `port`, for errors. */
  portFlag?: string
  log: Log
}

export interface DbProxy {
  /** Where gateways and HTTP clients find it. SQL clients use the same host and port. */
  url: string
  close(): Promise<void>
}

/** What clients of the proxy log in with. */
export function loginOf({ database, login }: Pick<DbProxyOptions, 'database' | 'login'>): {
  user: string
  password?: string
  database: string
} {
  const own = targetOf(database)
  const password = (login?.password ?? own.password) || undefined
  return { user: login?.user ?? (own.user as string), password, database: own.database as string }
}

/** A PostgreSQL proxy through which nothing commits. It connects to the database when it is first used. */
export async function startDbProxy(options: DbProxyOptions): Promise<DbProxy> {
  const { database, keys, outbound = {}, portFlag = '--port', log } = options
  const { password, ...login } = loginOf(options)
  if (!password && !isLoopback(options.host)) {
    throw new UsageError(`Anyone could read the database through ${options.host}. Set UNDERSTUDY_LOGIN_PASSWORD.`)
  }
  const tls = options.tls && { cert: options.tls.cert, context: secureContextOf(options.tls) }
  await loadParser()

  const backends = ownBackends(database)
  const clients = trackClients()
  const role = login.user === loginOf({ database }).user ? undefined : login.user
  const control = keys && { keys, controller: createController({ keys, backends, clients, outbound, role }) }
  const checkPassword = password ? scramCheck(password) : undefined
  const rules = { ...login, checkPassword, tls: tls?.context }
  const serveSql = sqlHandler({ database, rules, clients, router: control?.controller, log })
  const http = createHttpServer({ control, outbound, tls })

  const sockets = new Set<Socket>()
  const server = createServer({ noDelay: true, keepAlive: true }, async (socket) => {
    sockets.add(socket)
    const silence = setTimeout(() => socket.destroy(), FIRST_BYTE_MS)
    socket.on('error', () => socket.destroy()).once('close', () => sockets.delete(socket))
    const [first] = await peek(socket, 1).catch(() => [])
    clearTimeout(silence)
    // PostgreSQL's first message starts with a small length, and HTTP's with a letter.
    if (first === undefined) socket.destroy()
    else if (first === 0 || first === TLS_HANDSHAKE) await serveSql(socket)
    else http.emit('connection', socket)
  })
  return {
    url: await listen(server, options, portFlag),
    async close() {
      server.close()
      control?.controller.close()
      for (const socket of sockets) socket.destroy()
      await backends.close()
    },
  }
}

function secureContextOf(pem: { cert: string; key: string }): ReturnType<typeof createSecureContext> {
  try {
    return createSecureContext(pem)
  } catch (error) {
    throw new UsageError(
      `--tls-cert and --tls-key must be a certificate and its unencrypted key: ${(error as Error).message}`,
    )
  }
}
