import pg from 'pg'
import { explainTls, isTlsFailure, isWrongTransport, type Transport, transportsFor, withoutTls } from './tls.js'

const CANNOT_CONNECT_NOW = '57P03'

type Target = Pick<pg.Client, 'host' | 'port' | 'user' | 'password' | 'database'>

export interface Pool {
  connect(): Promise<pg.PoolClient>
  end(): Promise<void>
}

/** What a URL names, with the environment's defaults for what it leaves out. */
export function targetOf(url: string): Target {
  return new pg.Client({ connectionString: withoutTls(url), ssl: true })
}

/**
 * Connects as psql would, in what concerns TLS. `prepare` sees each client before it connects. A lost connection fails
 * the next query, and is reported there.
 */
export async function connectClient(
  url: string,
  config: pg.ClientConfig = {},
  prepare?: (client: pg.Client) => void,
): Promise<pg.Client> {
  return firstThatWorks(transportsFor(url, targetOf(url).host), async (ssl) => {
    const client = new pg.Client({ ...config, connectionString: withoutTls(url), ssl })
    prepare?.(client)
    try {
      await client.on('error', () => {}).connect()
      return client
    } catch (error) {
      client.connection.stream.destroy()
      throw error
    }
  })
}

/** A pool of such connections. `pg` cannot fall back from one transport to another, so each has a pool of its own. */
export function openPool(url: string, config: pg.PoolConfig): Pool {
  const pools = new Map<Transport, pg.Pool>()
  let latest: Transport | undefined

  function open(): void {
    for (const ssl of transportsFor(url, targetOf(url).host)) {
      const pool = new pg.Pool({ ...config, connectionString: withoutTls(url), ssl })
      pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}))
      pools.set(ssl, pool)
    }
  }

  return {
    async connect() {
      if (pools.size === 0) open()
      const transports = [...pools.keys()]
      // The second choice goes first for as long as it has connections.
      if (latest !== undefined && latest !== transports[0] && pools.get(latest)?.totalCount) transports.reverse()
      return firstThatWorks(transports, async (transport) => {
        const client = await (pools.get(transport) as pg.Pool).connect()
        latest = transport
        return client
      })
    },
    async end() {
      await Promise.all([...pools.values()].map((pool) => pool.end()))
    },
  }
}

/** Goes on to the next transport if the server refused this one, and not if it could not be reached. */
async function firstThatWorks<T>(transports: Transport[], connect: (transport: Transport) => Promise<T>): Promise<T> {
  const errors: Error[] = []
  for (const transport of transports) {
    try {
      return await connect(transport)
    } catch (error) {
      const isRefusal =
        error instanceof pg.DatabaseError ? error.code !== CANNOT_CONNECT_NOW : isTlsFailure(error as Error)
      if (!isRefusal) throw error
      errors.push(error as Error)
    }
  }
  const cause =
    errors.find((error) => !isWrongTransport(error)) ?? errors.find((error) => error instanceof pg.DatabaseError)
  throw explainTls(cause ?? (errors[0] as Error), transports)
}
