import { fileURLToPath } from 'node:url'
import { metric } from '../harness/cluster.js'
import { launch } from '../harness/command.js'
import { startNginx } from '../servers/index.js'
import { type BodyKind, KINDS, USUAL } from './bodies.js'
import { inRounds, median, pin, printTable, ratio, spread, wrk } from './measure.js'
import { openLoop } from './open-loop.js'
import { pathsOf, requestsTo, type Stage, setStage } from './setup.js'

// A proxy sees only bytes, so each size is tried as plain JSON and as gzipped XML.
const PROXIED = KINDS.filter(({ format, gzip }) => format === (gzip ? 'xml' : 'json'))

async function httpProxy({ legacy, servers: { kafka, redis } }: Stage, withPlugin = false) {
  const program = [process.execPath, fileURLToPath(new URL('http-proxy.mjs', import.meta.url))]
  const options = JSON.stringify({ kafka, redis: redis.url, redisPrefix: redis.prefix })
  const running = launch(withPlugin ? [legacy.url, options] : [legacy.url], { program })
  const [url] = await running.printed(/http:\S+/)
  await pin(0, running.child.pid)
  return { ...running, url }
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

export default async function () {
  const stage = await setStage(PROXIED)
  const [sidecar, peer, plugin, mirror] = await Promise.all([
    stage.cluster.gateway(),
    httpProxy(stage),
    httpProxy(stage, true),
    nginxMirror(stage),
  ])
  await pin(0, sidecar.child.pid)
  const load = (url: string, kind = USUAL) => wrk(url, pathsOf(kind), kind === USUAL ? 3 : 1, kind.bytes > 1e6 ? 4 : 64)
  const rateOf =
    (url: string, kind = USUAL) =>
    async () =>
      (await load(url, kind)).perSecond
  const captured = () => metric(sidecar.status, 'understudy_gateway_requests_total{fate="captured"}')

  /** Only what was really captured, or mirrored, counts. */
  async function doneRate(url: string, kind: BodyKind, done: () => Promise<number>) {
    const before = await done()
    const { perSecond, requests } = await load(url, kind)
    return perSecond * Math.min(1, ((await done()) - before) / requests)
  }

  async function compare(kind: BodyKind) {
    const [ours = [], plain = [], mirrored = []] = await inRounds([
      () => doneRate(sidecar.proxy, kind, captured),
      rateOf(peer.url, kind),
      () => doneRate(mirror.url, kind, () => requestsTo(stage.candidate)),
    ])
    rows.push([kind.title, spread(ours), spread(plain), ratio(ours, plain), spread(mirrored), ratio(ours, mirrored)])
    return median(ours)
  }
  const rows: string[][] = []
  const peak = await compare(USUAL)

  const shares: string[][] = []
  for (const share of [0, 1]) {
    await stage.admin.change(`GET /${USUAL.key}/:n`, { ratio: share })
    const [without = [], within = []] = await inRounds([rateOf(peer.url), rateOf(plugin.url)], 5)
    shares.push([`At ratio ${share}`, spread(within), spread(without), ratio(within, without)])
  }
  printTable(['@fastify/http-proxy, 2 kB JSON', 'With the plugin', 'Without', 'Share'], shares)

  const added: [number[], number[]] = [[], []]
  await inRounds([
    async () => {
      const direct = await openLoop(stage.legacy.url, pathsOf(USUAL), peak / 2, 4)
      const proxied = await openLoop(sidecar.proxy, pathsOf(USUAL), peak / 2, 4)
      const extra = (q: number) =>
        (proxied[Math.floor(q * proxied.length)] ?? 0) - (direct[Math.floor(q * direct.length)] ?? 0)
      added[0].push(extra(0.5))
      return added[1].push(extra(0.99))
    },
  ])
  const title = `Sidecar at ${Math.round(peak / 2)} requests a second`
  printTable([title, 'Median', 'p99'], [['Added latency, ms', ...added.map((each) => spread(each.slice(1)))]])

  // Last, since Kafka goes on writing large bodies to disk for a while.
  for (const kind of PROXIED) if (kind !== USUAL && !process.env.BENCH_QUICK) await compare(kind)
  printTable(
    ['Requests a second', 'Sidecar, capturing', '@fastify/http-proxy', 'Ratio', 'nginx with mirror', 'Ratio'],
    rows,
  )
  await Promise.all([peer.stop(), plugin.stop(), mirror.close()])
  await stage.close()
}
