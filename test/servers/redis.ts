import { freePort } from './free-port.js'
import { programOf } from './programs.js'
import { type Server, startServer } from './server-process.js'

export interface RedisServer extends Server {
  url: string
}

/** `settings` are redis.conf's. Data survives a restart unless they say `appendonly: 'no'`. */
export async function startRedis(settings: Record<string, string | number> = {}): Promise<RedisServer> {
  const program = programOf('redis')
  const server = await startServer('redis', async () => {
    const port = await freePort()
    const all = { port, bind: '127.0.0.1', save: '', appendonly: 'yes', appendfsync: 'no', ...settings }
    const args = Object.entries(all).flatMap(([name, value]) => [`--${name}`, String(value)])
    return { program, args, port, ready: /ready to accept connections/i }
  })
  return Object.assign(server, { url: `redis://127.0.0.1:${server.port}` })
}
