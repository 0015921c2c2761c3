import { randomBytes } from 'node:crypto'
import type { Socket } from 'node:net'
import { WAYS_OUT } from '../../../packages/journal/postgres/survey.js'
import { sqlError } from '../../../packages/rehearsal/postgres/errors.js'
import type { Log } from '../../../packages/runtime/log.js'
import { type Backend, openBackend } from '../wire/backend.js'
import { errorFrame } from '../wire/errors.js'
import { frame, int32 } from '../wire/frames.js'
import { outboxOf } from '../wire/outbox.js'
import type { Clients } from './clients.js'
import { type Entrance, type Line, logIn } from './login.js'
import { converse } from './protocol.js'
import { readingOn } from './read-only.js'
import { openSession, type Session, type Usher } from './session.js'
import { applySettings, readSettings, type Settings } from './settings.js'

const LOGIN_MS = 10_000

export interface SqlDoorOptions {
  database: string
  entrance: Entrance
  clients: Clients
  /** Absent if there are no rehearsals. */
  usher?: Usher
  log: Log
}

/** Gives a function that serves one client of the PostgreSQL protocol to its end. */
export function sqlDoor({
  database,
  entrance,
  clients,
  usher,
  log,
}: SqlDoorOptions): (socket: Socket) => Promise<void> {
  const sessions = new Map<string, Session>()

  async function serve(line: Line, backends: Backend[]): Promise<void> {
    const timer = setTimeout(() => line.socket.destroy(), LOGIN_MS)
    const arrival = await logIn(line, entrance).finally(() => clearTimeout(timer))
    if ('cancels' in arrival) return sessions.get(arrival.cancels)?.cancel()
    const { socket } = line
    const { inbox, settings } = arrival
    const backend = await openBackend(database).catch(({ code }) => {
      log.warn({ code }, 'A client was turned away, since the database cannot be reached')
      throw sqlError('08006', `the proxy cannot reach the database (${code ?? 'no answer'})`)
    })
    backends.push(backend)
    const reported = await prepare(backend, settings)
    if (socket.destroyed) return

    const session = openSession(readingOn(backend, settings), usher, settings)
    // The first half is what clients take for a process id, so it must be positive.
    const key = Buffer.concat([int32(randomBytes(4).readUInt32BE() >>> 1), randomBytes(4)])
    sessions.set(key.toString('hex'), session)
    const leave = clients.arrive(socket.remoteAddress ?? '')
    socket.once('close', () => {
      sessions.delete(key.toString('hex'))
      session.close()
      leave()
    })
    void backend.closed.then(() => dismiss(socket, sqlError('57P01', 'the database ended the connection')))

    const outbox = outboxOf(socket, reported, settings)
    outbox.send(frame('R', int32(0)))
    for (const [name, value] of reported) outbox.send(frame('S', name, value))
    outbox.send(frame('K', key))
    outbox.ready('idle', settings)
    await converse(inbox, outbox, session)
  }

  return async (socket) => {
    const line = { socket }
    const backends: Backend[] = []
    await serve(line, backends).then(
      () => line.socket.destroySoon(),
      (error) => dismiss(line.socket, error),
    )
    await backends[0]?.close()
  }
}

/** Gives a new connection the client's settings, and gives those that the client is to be told of. */
async function prepare({ run, reported }: Backend, settings: Settings): Promise<Settings> {
  const [[wayOut] = []] = await run(`SELECT ${WAYS_OUT}`)
  if (wayOut) throw sqlError('0A000', `the proxy refuses this database: ${wayOut} can write where no rollback reaches`)
  if (settings.size > 0) await applySettings(run, [...settings.keys()], settings, false)
  // A driver that looks for a primary would pass over a server that calls itself read-only.
  return new Map([...(await readSettings(run, [...reported.keys()])), ['default_transaction_read_only', 'off']])
}

function dismiss(socket: Socket, error: unknown): void {
  if (socket.writable) socket.write(errorFrame(error, 'FATAL'))
  socket.destroySoon()
}
