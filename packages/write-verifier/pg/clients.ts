import pLimit, { type LimitFunction } from 'p-limit'
import type pg from 'pg'
import { entryOf } from '../../runtime/maps.js'
import type { Session } from '../attribution.js'
import type { Login } from './backend.js'
import type { QueryConfig } from './query.js'

const MAX_SETTINGS = 32
const MAX_SETTING_LENGTH = 2000
const SETTING = /^\s*(set\s(?!\s*(local|transaction|constraints)\b)|reset\s|select\s+(pg_catalog\.)?set_config\b)/i

/** What the library knows of one client of the application's. */
export interface ClientState extends Session {
  login: Login
  /** Statements that changed its session, oldest first. A rehearsal repeats them on its own connection. */
  settings: Map<string, QueryConfig>
  /** It has been sent nothing but settings so far, as by a pool that is preparing it. */
  fresh: boolean
  /** Queries wait here while a replayed one is running. */
  queue: LimitFunction
  /** The transaction status that the server last reported. It is tracked from the first replayed query on. */
  status?: string
}

const states = new WeakMap<pg.Client, ClientState>()

/** Must first be called before the client logs in, when pg replaces a password function with its result. */
export function stateOf(client: pg.Client): ClientState {
  return entryOf(states, client, () => ({ login: loginOf(client), settings: new Map(), fresh: true, queue: pLimit(1) }))
}

function loginOf(client: pg.Client): Login {
  const { host, port, database, user, password, ssl } = client
  const { options, application_name, sslnegotiation } = Reflect.get(client, 'connectionParameters')
  const config = { host, port, database, user, password, ssl, options, application_name, sslnegotiation }
  return { id: JSON.stringify([host, port, database, user, options]), config }
}

export function isSetting(text: string | undefined): boolean {
  return text !== undefined && text.length <= MAX_SETTING_LENGTH && SETTING.test(text)
}

/** Notes a query that goes to the client's real connection. */
export function noteQuery(state: ClientState, { text, values }: QueryConfig): void {
  const { settings } = state
  if (text && /^\s*(reset|discard)\s+all\b/i.test(text)) settings.clear()
  if (!isSetting(text)) {
    state.fresh = false
    return
  }
  // Settings that differ only in their values replace one another.
  const shape =
    (text as string).replace(/(\bto|=)\s*('[^']*'|\w+)\s*;?\s*$/i, '') + (values && values.length > 1 ? values[0] : '')
  settings.delete(shape)
  if (settings.size < MAX_SETTINGS) settings.set(shape, { text, values })
}
