// An application with many ways to cause an effect. `/WAY/ID` causes one, by any method, and `/later/WAY/ID` has a
// timer cause it after the answer. With $LIBRARY it has the write library, which it starts after everything else.
const { execFile, execFileSync, fork } = require('node:child_process')
const { createSocket } = require('node:dgram')
const { once } = require('node:events')
const fs = require('node:fs')
const http = require('node:http')
const http2 = require('node:http2')
const net = require('node:net')
const { tmpdir } = require('node:os')
const { join } = require('node:path')
const { pipeline } = require('node:stream/promises')
const { setTimeout: sleep } = require('node:timers/promises')
const { Worker } = require('node:worker_threads')
const DataLoader = require('dataloader')
const Ioredis = require('ioredis')
const mysql2 = require('mysql2')
const pg = require('pg')
const { createClient } = require('redis')

const { appendFileSync, writeFileSync, renameSync } = fs
const { DATABASE, SINKS, LIBRARY, AT_START = '' } = process.env
const sinks = JSON.parse(SINKS ?? '{}')
const isMysql = DATABASE.startsWith('mysql')
const pool = isMysql ? mysql2.createPool(DATABASE).promise() : new pg.Pool({ connectionString: DATABASE })
const sql = (id) => `INSERT INTO notes (body, n) VALUES ('${id}', 0)`
const insert = (id) => pool.query(sql(id))
const file = (id) => join(sinks.folder, id)
const writeThat = (id) => `require('fs').appendFileSync(${JSON.stringify(file(id))}, 'x')`
const written = (stream, id) =>
  new Promise((resolve, reject) => stream.write(`${id}\n`, (error) => (error ? reject(error) : resolve())))

/** The ways whose clients are opened at start-up. */
async function connectedWays() {
  if (!SINKS) return {}
  const socket = net.connect(sinks.tcp, '127.0.0.1')
  const udp = createSocket('udp4')
  const session = http2.connect(sinks.http2)
  const openStream = session.request({ ':method': 'POST' }).on('error', () => {})
  const ioredis = new Ioredis(sinks.redis)
  const redis = await createClient({ url: sinks.redis }).connect()
  const unwrapped = (await import('postgres')).default(DATABASE, { max: 1 })
  const descriptor = fs.openSync(file('opened'), 'a')
  const handle = await fs.promises.open(file('opened'), 'a')
  await Promise.all([ioredis.ping(), unwrapped`SELECT 1`])
  return {
    'postgres-js': (id) => Promise.all([unwrapped`SELECT pg_sleep(0.01)`, unwrapped.unsafe(sql(id))]),
    'open-socket': (id) => written(socket, id),
    udp: (id) => new Promise((resolve) => udp.send(id, sinks.udp, '127.0.0.1', resolve)),
    http2: (id) => once(session.request({ ':method': 'POST' }).end(`${id}\n`), 'response'),
    'open-http2-stream': (id) => written(openStream, id),
    ioredis: (id) => ioredis.rpush(sinks.key, id),
    'ioredis-multi': (id) => ioredis.multi().llen(sinks.key).rpush(sinks.key, id).exec(),
    'node-redis': (id) => redis.rPush(sinks.key, id),
    'node-redis-multi': (id) => redis.multi().lLen(sinks.key).rPush(sinks.key, id).exec(),
    'redis-reads': () => Promise.all([redis.exists('absent'), ioredis.exists('absent')]),
    'open-descriptor': (id) => fs.writeSync(descriptor, `${id}\n`),
    'open-handle': (id) => handle.write(`${id}\n`),
  }
}

async function main() {
  const queue = new (await import('p-queue')).default({ concurrency: 1 })
  const loader = new DataLoader((ids) => Promise.all(ids.map(insert)), {
    cache: false,
    batchScheduleFn: (dispatch) => setTimeout(dispatch, 300),
  })
  const jobs = []
  setInterval(() => jobs.shift()?.(), 5)
  const cache = []
  if (AT_START === 'thread') await once(new Worker('setInterval(() => {}, 1000)', { eval: true }), 'online')
  if (AT_START === 'child') fork('-e', ['process.on("message", () => {})']).unref()
  const transport = { target: 'pino/file', options: { destination: sinks.folder && file('threaded.json') } }
  const loggers = AT_START === 'pino' ? [{ transport }, require('pino').destination(file('direct.json'))] : []
  const logs = loggers.map((options) => require('pino')(options))

  const ways = {
    ...(await connectedWays()),
    insert,
    wrong: (id) => insert(LIBRARY ? `${id}!` : id),
    notify: (id) => pool.query(`NOTIFY effects, '${id}'`),
    'p-queue': (id) => queue.add(() => insert(id)),
    'p-queue-wrong': (id) => queue.add(() => ways.wrong(id)),
    'hold-queue': () => void queue.add(() => sleep(300)),
    'queued-read': () => queue.add(() => pool.query('SELECT pg_sleep(0.005)')),
    dataloader: (id) => loader.load(id),
    'dataloader-unawaited': (id) => void loader.load(id),
    polled: (id) => new Promise((resolve) => jobs.push(() => resolve(insert(id)))),
    'polled-wrong': (id) => ways.polled(LIBRARY ? `${id}!` : id),
    fetch: (id) => fetch(sinks.http, { method: 'POST', body: `${id}\n` }).then(({ status }) => status),
    get: (id) => fetch(`${sinks.http}/${id}`).then(({ status }) => status),
    'node-get': (id) => once(http.get(`${sinks.http}/${id}`), 'response').then(([{ statusCode }]) => statusCode),
    'node-http': (id) => once(http.request(sinks.http, { method: 'POST' }).end(`${id}\n`), 'response').then(() => {}),
    'new-socket': (id) => once(net.connect(sinks.tcp, '127.0.0.1').end(`${id}\n`), 'close'),
    thread: (id) => once(new Worker(writeThat(id), { eval: true }), 'exit'),
    child: (id) => once(execFile('sh', ['-c', `printf x >> ${file(id)}`]), 'exit'),
    'child-sync': (id) => void execFileSync('sh', ['-c', `printf x >> ${file(id)}`]),
    append: (id) => appendFileSync(file(id), 'x'),
    write: (id) => writeFileSync(file(id), 'x'),
    'write-promise': (id) => fs.promises.writeFile(file(id), 'x'),
    'write-stream': (id) => pipeline(['x'], fs.createWriteStream(file(id))),
    rename(id) {
      writeFileSync(join(tmpdir(), id), 'x')
      renameSync(join(tmpdir(), id), file(id))
    },
    async upload(id) {
      const folder = await fs.promises.mkdtemp(join(tmpdir(), 'part-'))
      await pipeline([id], fs.createWriteStream(join(tmpdir(), id)))
      await fs.promises.rename(join(tmpdir(), id), join(folder, 'body'))
      await insert(fs.readFileSync(join(folder, 'body'), 'utf8'))
    },
    log(id) {
      appendFileSync(file('app.log'), id)
      for (const log of logs) log.info(id)
    },
    typescript: (id) => import(`${file(id)}.mts`).then(({ text }) => text + require(`${file(id)}.cts`).text),
    remember: (id) => insert(id).then(() => void cache.push(`${id} ${process.pid}`)),
    cached: () => cache,
    healthz: () => pool.query('SELECT 1').then(() => 'ok'),
  }

  async function handle(request, response) {
    const parts = request.url.split('/').slice(1)
    const isLater = parts[0] === 'later'
    const [way, id] = parts.slice(isLater ? 1 : 0)
    if (isLater) {
      // The timer's job catches nothing.
      setTimeout(() => jobs.push(() => Promise.resolve(console.log(`Trying ${id}`)).then(() => ways[way](id))), 150)
      return response.end()
    }
    try {
      const result = await ways[way](id)
      const isShown = /^(cached|redis-reads|get|node-get|fetch|typescript|healthz)$/.test(way)
      response.setHeader('content-type', 'application/json').end(JSON.stringify(isShown ? result : {}))
    } catch (error) {
      response.writeHead(500).end(error.message)
    }
  }

  const library = LIBRARY && (await import('../../dist/packages/write-verifier/index.js'))
  const verifier = library?.writeVerifier({ ...(isMysql ? { mysql2 } : { pg }), ...JSON.parse(LIBRARY) })
  if (AT_START === 'migration') await pool.query(`CREATE TABLE migrated (n int); DROP TABLE migrated; ${sql('seed')}`)
  const server = http.createServer(verifier?.wrap(handle) ?? handle)
  server.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}`))
}

const cluster = require('node:cluster')
if (AT_START === 'cluster' && cluster.isPrimary) cluster.fork()
else main()
