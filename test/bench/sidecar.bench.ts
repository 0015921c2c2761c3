import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { connect } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { metric } from '../harness/cluster.js'
import { launch } from '../harness/command.js'
import { inParallel } from '../harness/system.js'
import { startNginx } from '../servers/index.js'
import { type BodyKind, KINDS, USUAL } from './bodies.js'
import { cpuSeconds, inRounds, pin, ROUNDS, ratio, residentMb, spread, wrk } from './measure.js'
import { openLoop } from './open-loop.js'
import { pathsOf, requestsTo, type Stage, setStage } from './setup.js'

// A proxy sees only bytes, so each size is tried as plain JSON and as gzipped XML.
const PROXIED = KINDS.filter(({ format, gzip }) => format === (gzip ? 'xml' : 'json'))

// The sidecar needs two file descriptors for each, and some to spare.
const MAX_FILES = Number(/open files\s+(\d+)/.exec(readFileSync('/proc/self/limits', 'utf8'))?.[1])
const IDLE_CONNECTIONS = Math.min(10_000, Math.floor(MAX_FILES / 2) - 200)

async function httpProxy({ legacy, servers: { kafka, redis } }: Stage, withPlugin = false) {
  const program = [process.execPath, fileURLToPath(new URL('http-proxy.mjs', import.meta.url))]
  const options = JSON.stringify({ kafka, redis: redis.url, redisPrefix: redis.prefix })
  const running = launch(withPlugin ? [legacy.url, options] : [legacy.url], { program })
  const [url] = await running.printed(/http:\S+/)
  await pin(0, running.child.pid)
  return { ...running, url, pid: running.child.pid }
}

async function nginxMirror({ legacy, candidate }: Stage) {
  const upstream = (name: string, port: number) =>
    `upstream ${name} { server 127.0.0.1:${port}; keepalive 256; keepalive_requests 100000000; }`
  const nginx = await startNginx({
    http: `${upstream('legacy', legacy.port)} ${upstream('candidate', candidate.port)} keepalive_requests 100000000;
      split_clients $request_id $source { 25% 127.0.0.2; 25% 127.0.0.3; 25% 127.0.0.4; * 127.0.0.5; }`,
    // It makes a new connection for each mirrored request, and would run out of ports on one address.
    server: `proxy_http_version 1.1; proxy_set_header Connection ""; proxy_max_temp_file_size 0;
      location / { mirror /mirror; proxy_pass http://legacy; }
      location = /mirror { internal; proxy_bind $source; proxy_pass http://candidate$request_uri; }`,
  })
  await pin(0, nginx.pid)
  return nginx
}

/** A proxy under test. `done` counts the requests that it has really captured or mirrored. */
interface Proxy {
  url: string
  pid: number | undefined
  done?(): Promise<number>
}

/** Requests a second, and for each CPU second of the proxy. The time to publish what it still holds counts too. */
async function measure({ url, pid, done }: Proxy, kind: BodyKind, keepAlive = true) {
  const [before, cpu, started] = [await done?.(), cpuSeconds(pid), performance.now()]
  const { requests } = await wrk(url, pathsOf(kind), kind === USUAL ? 3 : 2, kind.bytes > 1e6 ? 4 : 64, keepAlive)
  const counted = Math.min(requests, done ? (await done()) - before : requests)
  return { rate: (counted * 1000) / (performance.now() - started), perCpu: counted / (cpuSeconds(pid) - cpu) }
}

function printRow(title: string, ours, theirs, target = '') {
  const cells = ['rate', 'perCpu'].flatMap((key) => {
    const [a, b] = [ours, theirs].map((figures) => figures.map((figure) => figure[key]))
    return [spread(a), spread(b), ratio(a, b)]
  })
  console.log(`| ${[title, ...cells, target].join(' | ')} |`)
}

export default async function (chosen?: string[]) {
  const names = ['2kB', 'plugin', 'p99', 'idle', 'close', '200B', '200kB', '5MB']
  const unknown = chosen?.find((name) => !names.includes(name))
  if (unknown !== undefined) throw new Error(`There is no row "${unknown}". Choose from ${names.join(', ')}.`)
  const stage = await setStage(PROXIED)
  const [gateway, peer, nginx] = await Promise.all([stage.cluster.gateway(), httpProxy(stage), nginxMirror(stage)])
  await pin(0, gateway.child.pid)
  const mirror = { ...nginx, done: () => requestsTo(stage.candidate) }
  const sidecar = {
    url: gateway.proxy,
    pid: gateway.child.pid,
    async done() {
      while ((await metric(gateway.status, 'understudy_gateway_buffered_bytes')) > 0) await sleep(20)
      return metric(gateway.status, 'understudy_gateway_requests_total{fate="captured"}')
    },
  }
  const compare = (proxies: Proxy[], kind = USUAL, keepAlive = true, rounds = ROUNDS) =>
    inRounds(
      proxies.map((proxy) => () => measure(proxy, kind, keepAlive)),
      rounds,
    )

  async function bodies(bytes: number, target?: string, mirrorTarget?: string) {
    for (const kind of PROXIED.filter((each) => each.bytes === bytes && !(each.gzip && process.env.BENCH_QUICK))) {
      const [ours, plain, mirrored] = await compare(mirrorTarget ? [sidecar, peer, mirror] : [sidecar, peer], kind)
      printRow(`${kind.title}, against @fastify/http-proxy`, ours, plain, target)
      if (mirrored) printRow(`${kind.title}, against nginx mirror`, ours, mirrored, mirrorTarget)
    }
  }

  async function plugin() {
    const host = await httpProxy(stage, true)
    for (const [share, target] of [
      [0, '0.97'],
      [1, '0.85'],
    ] as const) {
      await stage.admin.change(`GET /${USUAL.key}/:n`, { ratio: share })
      const [within, without] = await compare([host, peer], USUAL, true, 5)
      printRow(`The plugin at ratio ${share}, against its host alone`, within, without, target)
    }
    await host.stop()
  }

  /** Both proxies get the same rate, which is half of the slower one's peak. */
  async function p99() {
    const peaks = await compare([sidecar, peer], USUAL, true, 1)
    const rate = Math.round(Math.min(...peaks.flat().map((peak) => peak.rate)) / 2)
    const [direct, ...proxied] = await inRounds(
      [stage.legacy, sidecar, peer].map(
        ({ url }) =>
          () =>
            openLoop(url, pathsOf(USUAL), rate, 4),
      ),
    )
    for (const percent of [50, 99]) {
      const at = (latencies: Float64Array) => latencies[Math.floor((percent / 100) * latencies.length)]
      const [ours, theirs] = proxied.map((rounds) => spread(rounds.map((each, i) => at(each) - at(direct[i]))))
      const target = percent === 99 ? 'no more' : ''
      console.log(`| Added p${percent} in ms, at ${rate} a second | ${ours} | ${theirs} | | | | | ${target} |`)
    }
  }

  /** Each connection has had one answer, so the sidecar holds one to legacy for it too. */
  async function idle() {
    const figures = []
    const memory = []
    for (const proxy of [sidecar, peer]) {
      await measure(proxy, USUAL)
      const before = residentMb(proxy.pid)
      const clients = []
      await inParallel(IDLE_CONNECTIONS, 64, async () => {
        const client = connect(Number(new URL(proxy.url).port), '127.0.0.1')
        clients.push(client)
        client.write(`GET ${pathsOf(USUAL)[0]} HTTP/1.1\r\nHost: bench\r\n\r\n`)
        const [answer] = await once(client, 'data')
        if (!String(answer).startsWith('HTTP/1.1 200')) throw new Error(`An idle connection got ${answer}`)
      })
      memory.push(spread([((residentMb(proxy.pid) - before) * 1024) / IDLE_CONNECTIONS]))
      figures.push(...(await compare([proxy])))
      if (clients.some((client) => client.destroyed)) throw new Error('An idle connection was closed')
      for (const client of clients) client.resetAndDestroy()
    }
    printRow(`2 kB JSON beside ${IDLE_CONNECTIONS} idle connections`, figures[0], figures[1])
    console.log(`| Memory of an idle connection, kB | ${memory.join(' | ')} | | | | | |`)
  }

  async function close() {
    const [ours, theirs] = await compare([sidecar, peer], USUAL, false)
    printRow('2 kB JSON without keep-alive', ours, theirs)
  }

  const rows = {
    '2kB': () => bodies(2000, '3', '2'),
    plugin,
    p99,
    idle,
    close,
    '200B': () => bodies(200),
    // Last, since Kafka goes on writing large bodies to disk for a while.
    '200kB': () => bodies(200_000, '0.9'),
    '5MB': () => bodies(5_000_000, '0.5'),
  }
  console.log('| Row | Ours, a second | Theirs | Ratio | Ours, a CPU second | Theirs | Ratio | Target |')
  console.log(`|${' --- |'.repeat(8)}`)
  for (const name of chosen ?? names) await rows[name]()
  await Promise.all([peer.stop(), nginx.close()])
  await stage.close()
}
