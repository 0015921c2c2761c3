/** How the instance logs in to the database proxy. */
export interface Login {
  user: string
  password?: string
  database: string
  /** The query of the database's URL, such as Prisma's `schema`. */
  parameters: URLSearchParams
  /** Whether the proxy requires TLS, if that is known. */
  tls?: boolean
}

/** Variables that would give the instance the gateway's secrets, or lead a client past the proxy. */
const DROPPED = /^(UNDERSTUDY_|PGHOSTADDR$|PGSERVICE$|(no|all)_proxy$)/i
/** Parameters of a URL that describe the way to the database itself. */
const DIRECT_PARAMETERS = /^(ssl.*|host|hostaddr|port|user|password|dbname|channel_binding|uselibpqcompat)$/

/** The instance's variables: those inherited, with the usual ones for a port, a database and an HTTP proxy. */
export function environmentOf(
  inherited: NodeJS.ProcessEnv,
  { user, password, database, parameters, tls }: Login,
  { appPort, proxyPort }: { appPort: number; proxyPort: number },
): NodeJS.ProcessEnv {
  const host = '127.0.0.1'
  const address = `${host}:${proxyPort}`
  const query = [...parameters]
    .filter(([name]) => !DIRECT_PARAMETERS.test(name))
    .map((pair) => pair.map(encodeURIComponent).join('='))
  const credentials = (password ? [user, password] : [user]).map(encodeURIComponent)
  const location = `${address}/${encodeURIComponent(database)}`
  const jdbcLogin = credentials.map((value, i) => `${i ? 'password' : 'user'}=${value}`)
  const jdbcUrl = `jdbc:postgresql://${location}?${[...jdbcLogin, ...query].join('&')}`
  const javaProxy = ['http', 'https'].map(
    (scheme) => `-D${scheme}.proxyHost=${host} -D${scheme}.proxyPort=${proxyPort}`,
  )
  const extended = (name: string, ...more: string[]): string => [inherited[name] ?? '', ...more].join(' ').trim()
  return {
    ...Object.fromEntries(Object.entries(inherited).filter(([name]) => !DROPPED.test(name))),
    PORT: String(appPort),
    SERVER_PORT: String(appPort),
    DATABASE_URL: `postgresql://${credentials.join(':')}@${location}${query.length > 0 ? `?${query.join('&')}` : ''}`,
    PGHOST: host,
    PGPORT: String(proxyPort),
    PGDATABASE: database,
    PGUSER: user,
    PGPASSWORD: password,
    ...(tls !== undefined && { PGSSLMODE: tls ? 'require' : 'disable' }),
    JDBC_DATABASE_URL: jdbcUrl,
    SPRING_DATASOURCE_URL: jdbcUrl,
    ...Object.fromEntries(
      ['HTTP_PROXY', 'HTTPS_PROXY', 'http_proxy', 'https_proxy'].map((name) => [name, `http://${address}`]),
    ),
    JAVA_TOOL_OPTIONS: extended('JAVA_TOOL_OPTIONS', ...javaProxy, '-Dhttp.nonProxyHosts='),
    NODE_USE_ENV_PROXY: '1',
    NODE_OPTIONS: extended('NODE_OPTIONS', `--import=${new URL('fetch-proxy.js', import.meta.url)}`),
  }
}
