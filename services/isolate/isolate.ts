import { randomUUID } from 'node:crypto'
import { connect, type Socket } from 'node:net'
import { pipeline } from 'node:stream'
import { proxyControl } from '../../packages/gateway/writes/proxy-control.js'
import { type Address, listen } from '../../packages/http/listen.js'
import { connectionsTo } from '../../packages/http/pool.js'
import { bareHost, type Origin, parseOrigin } from '../../packages/model/traffic/origin.js'
import { DEFAULT_PROXY_PORT } from '../../packages/rehearsal/protocol/proxy-command.js'
import type { Log } from '../../packages/runtime/log.js'
import { UsageError } from '../../packages/runtime/usage-error.js'
import type { Keys } from '../../packages/secret/keys.js'
import { environmentOf, type Login } from './environment.js'
import { createFront } from './front.js'
import type { Exit } from './sandbox/messages.js'
import { openSandbox } from './sandbox/sandbox.js'

const CONTROL_MS = 10_000

export interface IsolateOptions extends Address {
  /** Where the command listens in the sandbox. The default is the same port as outside. */
  appPort?: number
  /** The database proxy, and whether it runs in this process. One that does not needs `keys`. */
  proxy: { origin: Origin; isOwn: boolean }
  login: Login
  keys?: Keys
  log: Log
}

export interface Isolation {
  /** Where gateways find the instance. */
  url: string
  run(program: string, args: string[]): Promise<Exit>
  signal(signal: NodeJS.Signals): void
  close(): Promise<void>
}

/** Prepares a sandbox for a rehearsal-only instance, with a way in for the gateway and a way out to the proxy. */
export async function isolate(options: IsolateOptions): Promise<Isolation> {
  const { proxy, login, keys, log } = options
  const control = keys && proxyControl(proxy.origin, keys, CONTROL_MS)
  const sockets = new Set<Socket>()

  /** Anything else at that address, such as PgBouncer, would be a way to commit. */
  async function whyNoProxy(): Promise<string | undefined> {
    if (proxy.isOwn) return undefined
    if (!control) return '--db-proxy needs the UNDERSTUDY_SECRET of that proxy'
    const [answer] = await control.send('status', { turn: randomUUID() })
    return answer.outcome === 'undelivered' ? answer.detail : undefined
  }

  async function bridge(inside: Socket): Promise<void> {
    sockets.add(inside)
    inside.on('error', () => {}).once('close', () => sockets.delete(inside))
    const fault = await whyNoProxy()
    if (fault) {
      log.warn({ cause: fault }, "The instance's connection was closed")
      inside.destroy()
      return
    }
    const { hostname, port } = proxy.origin
    const outside = connect({ host: bareHost(hostname), port: Number(port || 80), noDelay: true })
    pipeline(inside.setNoDelay(), outside, inside, () => outside.destroy())
  }

  const fault = await whyNoProxy()
  if (fault) throw new UsageError(`The command was not started: ${fault}.`)
  const sandbox = await openSandbox({ exitPort: DEFAULT_PROXY_PORT, onExit: bridge })

  let { appPort } = options
  const app = parseOrigin('http://127.0.0.1', 'the instance')
  const connections = connectionsTo(app, undefined, () => sandbox.connect(appPort as number))
  const front = createFront({
    app,
    connections,
    keys,
    isOpen: async (turn) => (await control?.send('status', { turn }))?.[0].outcome === 'open',
    failed: ({ message }) =>
      log.warn({ cause: message }, 'The instance did not answer. If it does not listen on PORT, give --app-port'),
  })
  async function close(): Promise<void> {
    front.close().closeAllConnections()
    for (const socket of sockets) socket.destroy()
    await Promise.all([sandbox.close(), connections.close(), control?.close()])
  }

  try {
    const url = await listen(front, options, '--port')
    appPort ??= Number(new URL(url).port || 80)
    if (appPort === DEFAULT_PROXY_PORT) {
      throw new UsageError(`The instance finds the database proxy on port ${appPort}. Choose another with --app-port.`)
    }
    const env = environmentOf(process.env, login, { appPort, proxyPort: DEFAULT_PROXY_PORT })
    return { url, run: (program, args) => sandbox.run({ program, args, env }), signal: sandbox.signal, close }
  } catch (error) {
    await close()
    throw error
  }
}
