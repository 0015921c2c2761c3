import { createSocket } from 'node:dgram'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import http from 'node:http'
import http2 from 'node:http2'
import net from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { Redis } from 'ioredis'
import { REPLAY_HEADER, replayMarker } from '../../packages/secret/replay-mark.js'
import { launch } from '../harness/command.js'
import { freshRedis } from '../servers/index.js'
import { postgres } from '../writes/postgres-engine.js'
import { commandFor, keys, SECRET, send } from '../writes/setup.js'

const APP = fileURLToPath(new URL('app.cjs', import.meta.url))

/** A database and a server for each protocol, which collect the effects of `app.cjs`. */
export async function startRig(engine = postgres) {
  const database = await engine.freshDatabase()
  const db = await engine.connect(database)
  await db.query(engine.LEDGER)
  const root = mkdtempSync(join(tmpdir(), 'understudy-containment-'))
  const [folder, temporary] = ['data', 'scratch'].map((name) => join(root, name))
  for (const each of [folder, temporary]) mkdirSync(each)
  const heard = []
  const hear = (stream) => stream.on('error', () => {}).on('data', (data) => heard.push(...String(data).split('\n')))
  const answer = (request, response) => {
    heard.push(request.url.slice(1))
    hear(request).on('end', () => response.end())
  }
  const servers = [net.createServer(hear), http.createServer(answer), http2.createServer(answer)]
  const udp = createSocket('udp4', (message) => heard.push(String(message))).bind(0, '127.0.0.1')
  await Promise.all([udp, ...servers.map((each) => each.listen(0, '127.0.0.1'))].map((each) => once(each, 'listening')))
  if (engine === postgres) await db.on('notification', ({ payload }) => heard.push(payload)).query('LISTEN effects')
  const { url: redisUrl, prefix: key } = await freshRedis()
  const redis = new Redis(redisUrl)
  const [tcp, ...ports] = servers.map((server) => server.address().port)
  const [httpUrl, http2Url] = ports.map((port) => `http://127.0.0.1:${port}`)
  const sinks = { folder, tcp, http: httpUrl, http2: http2Url, udp: udp.address().port, redis: redisUrl, key }
  const apps = []

  return {
    database,
    sinks,
    temporary,
    /** How often the effect with this id has happened, anywhere. */
    async effects(id) {
      const rows = (await engine.rows(db, 'SELECT body FROM notes')).flat()
      const files = readdirSync(folder).flatMap((name) => {
        const text = readFileSync(join(folder, name), 'utf8')
        return name === 'opened' ? text.split('\n') : Array(text.length).fill(name)
      })
      return [...rows, ...files, ...heard, ...(await redis.lrange(key, 0, -1))].filter((each) => each === id).length
    },
    /** Starts the application: as legacy, or with `library` as the options of `writeVerifier`. */
    async start(library, { atStart = '', node = [], connects = engine === postgres } = {}) {
      const env = {
        DATABASE: database,
        SINKS: connects ? JSON.stringify(sinks) : undefined,
        LIBRARY: library && JSON.stringify(library),
        AT_START: atStart,
        TMPDIR: temporary,
        UNDERSTUDY_SECRET: SECRET,
      }
      const app = launch([], { env, cwd: process.cwd(), program: [process.execPath, ...node, APP] })
      apps.push(app)
      const [url] = await app.printed(/http:\S+/)
      return {
        ...app,
        url,
        post: (path) => fetch(url + path, { method: 'POST' }),
        rehearse: (path) => send(url, commandFor({ url: path })),
        replay: (path) => fetch(url + path, { headers: { [REPLAY_HEADER]: replayMarker(keys)() } }),
      }
    },
    async close() {
      await Promise.all([...apps.map((app) => app.stop('SIGKILL')), db.end()])
      redis.disconnect()
      for (const each of [udp, ...servers]) each.close()
      rmSync(root, { recursive: true })
    },
  }
}
