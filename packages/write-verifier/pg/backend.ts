import type { Socket } from 'node:net'
import type pg from 'pg'
import { runWith } from '../../database/postgres/connection.js'
import { hangUp } from '../../rehearsal/hang-up.js'
import { STARTUP_OPTIONS } from '../../rehearsal/postgres/opening.js'
import type { Backend, Rehearsal } from '../../rehearsal/rehearsal.js'
import type { RehearsalHandle } from '../adapter.js'
import { unrestricted, unscoped } from '../scope.js'

const IDLE_MS = 30_000

export type PgModule = Pick<typeof pg, 'Client' | 'Pool'>

/** Where a client of the application's connects to, and as whom. */
export interface Login {
  id: string
  config: pg.ClientConfig
}

export interface PgBackend extends Backend {
  client: pg.Client
}

/** What the pg adapter keeps for one rehearsal. */
export interface PgContext {
  rehearsal: Rehearsal<PgBackend>
  connect(login: Login): Promise<PgBackend>
  /** The login of its first query. */
  login?: Login
  /** The clients whose session settings it has taken over. */
  clients: WeakSet<pg.Client>
  /** The text of the statements that it has given a name. */
  named: Map<string, string>
}

export const pgContexts = new WeakMap<RehearsalHandle, PgContext>()

export interface PgBackends {
  connect(login: Login): Promise<PgBackend>
  close(): Promise<void>
}

/** The rehearsals' own connections, which the application never gets to see. */
export const ownClients = new WeakSet<pg.Client>()

/** Opens connections for rehearsals, and keeps one for the next rehearsal of each login. */
export function pgBackends({ Client }: PgModule): PgBackends {
  const spare = new Map<string, { client: pg.Client; timer: NodeJS.Timeout }>()

  function take(id: string): pg.Client | undefined {
    const kept = spare.get(id)
    clearTimeout(kept?.timer)
    spare.delete(id)
    if (kept) socketOf(kept.client).ref()
    return kept?.client
  }

  async function open({ id, config }: Login): Promise<pg.Client> {
    const options = `${config.options ?? ''} ${STARTUP_OPTIONS}`
    // A release of pg that has no pipeline mode sends the same queries one by one.
    const client = new Client({ ...config, options, pipeline: true, connectionTimeoutMillis: 5000 } as pg.ClientConfig)
    ownClients.add(client)
    client.on('error', () => spare.get(id)?.client === client && take(id))
    await client.connect()
    return client
  }

  return {
    async connect(login) {
      const client = take(login.id) ?? (await unrestricted(() => open(login)))
      return {
        client,
        run: runWith((config) => client.query(config)),
        release: (reusable) =>
          unscoped(async () => {
            if (!reusable || spare.has(login.id)) return hangUp(socketOf(client))
            socketOf(client).unref()
            spare.set(login.id, { client, timer: setTimeout(() => take(login.id)?.end(), IDLE_MS).unref() })
          }),
      }
    },
    async close() {
      await Promise.all([...spare.keys()].map((id) => take(id)?.end()))
    },
  }
}

function socketOf(client: pg.Client): Socket {
  return client.connection.stream as Socket
}
