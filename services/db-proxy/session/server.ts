import { randomBytes } from 'node:crypto'
import type { Socket } from 'node:net'
import { sqlError } from '../../../packages/database/postgres/errors.js'
import { frame, int32 } from '../../../packages/database/postgres/frames.js'
import { unsafeFeatureSql } from '../../../packages/journal/postgres/unsafe-features.js'
import { isRefusedByPooler, POOLED } from '../../../packages/rehearsal/postgres/errors.js'
import type { Log } from '../../../packages/runtime/log.js'
import { UsageError } from '../../../packages/runtime/usage-error.js'
import { type Backend, openBackend } from '../wire/backend.js'
import { errorFrame } from '../wire/errors.js'
import { messageWriter } from '../wire/writer.js'
import type { Clients } from './clients.js'
import { type ClientConnection, type LoginRules, logIn } from './login.js'
import { serveQueries } from './protocol.js'
import { readOnlyRoute } from './read-only.js'
import { openSession, type Session, type SessionRouter } from './session.js'
import { applySettings, READ_ONLY, readSettings, type Settings } from './settings.js'

const LOGIN_MS = 10_000

export interface SqlOptions {
  database: string
  rules: LoginRules
  clients: Clients
  /** Absent if there are no rehearsals. */
  router?: SessionRouter
  log: Log
}

/** Gives a function that serves one client of the PostgreSQL protocol to its end. */
export function sqlHandler({ database, rules, clients, router, log }: SqlOptions): (socket: Socket) => Promise<void> {
  const sessions = new Map<string, Session>()

  async function serve(client: ClientConnection, backends: Backend[]): Promise<void> {
    const timer = setTimeout(() => client.socket.destroy(), LOGIN_MS)
    const login = await logIn(client, rules).finally(() => clearTimeout(timer))
    if ('cancels' in login) return sessions.get(login.cancels)?.cancel()
    const { socket } = client
    const { reader, settings } = login
    const backend = await openBackend(database).catch((error) => {
      const cause = whyUnreachable(error)
      log.warn({ code: error.code, cause }, 'A client was turned away, since the database cannot be reached')
      throw sqlError('08006', `the proxy cannot reach the database (${cause})`)
    })
    backends.push(backend)
    const reported = await prepare(backend, settings)
    if (socket.destroyed) return

    const session = openSession(readOnlyRoute(backend, settings), router, settings)
    // The first half is what clients take for a process id, so it must be positive.
    const key = Buffer.concat([int32(randomBytes(4).readUInt32BE() >>> 1), randomBytes(4)])
    sessions.set(key.toString('hex'), session)
    const remove = clients.add(socket.remoteAddress ?? '')
    socket.once('close', () => {
      sessions.delete(key.toString('hex'))
      session.close()
      remove()
    })
    void backend.closed.then(() => closeWithError(socket, sqlError('57P01', 'the database ended the connection')))

    const writer = messageWriter(socket, reported, settings)
    writer.send(frame('R', int32(0)))
    for (const [name, value] of reported) writer.send(frame('S', name, value))
    writer.send(frame('K', key))
    writer.ready('idle', settings)
    await serveQueries(reader, writer, session)
  }

  return async (socket) => {
    const client = { socket }
    const backends: Backend[] = []
    await serve(client, backends).then(
      () => client.socket.destroySoon(),
      (error) => closeWithError(client.socket, error),
    )
    await backends[0]?.close()
  }
}

/** Applies the client's settings to a new connection, and gives the settings to report to the client. */
async function prepare({ run, reported }: Backend, settings: Settings): Promise<Settings> {
  const [[unsafeFeature, readOnly] = []] = await run(
    `SELECT ${unsafeFeatureSql()}, current_setting('default_transaction_read_only')`,
  )
  if (readOnly !== 'on') throw sqlError('0A000', POOLED.detail)
  if (unsafeFeature)
    throw sqlError('0A000', `the proxy refuses this database: ${unsafeFeature} can write where no rollback reaches`)
  if (settings.size > 0) await applySettings(run, [...settings.keys()], settings, false)
  // A driver that looks for a primary would pass over a server that calls itself read-only.
  return new Map([...(await readSettings(run, [...reported.keys()])), [READ_ONLY, settings.get(READ_ONLY) ?? 'off']])
}

function whyUnreachable(error: NodeJS.ErrnoException): string {
  if (isRefusedByPooler(error)) return POOLED.detail
  return error instanceof UsageError ? error.message : (error.code ?? 'no answer')
}

function closeWithError(socket: Socket, error: unknown): void {
  if (socket.writable) socket.write(errorFrame(error, 'FATAL'))
  socket.destroySoon()
}
