import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { kafkaPublisher } from '../../packages/bus/kafka/publisher.js'
import { batchWriter } from '../../packages/bus/wire/batch.js'
import { sealBatch } from '../../packages/bus/wire/record.js'
import { listen } from '../../packages/http/listen.js'
import { deriveKeys } from '../../packages/secret/keys.js'
import { freshServers, isReady, metric } from '../harness/cluster.js'
import { launch, SECRET } from '../harness/command.js'
import { describeWith } from '../servers/describe-with.js'
import { type Server, startKafka, startPostgres, startRedis } from '../servers/index.js'
import { recordingLog } from '../servers/recording-log.js'
import { candidateAnswer, legacyAnswer, numberOf } from './load.js'
import { eventually, PATIENT, type Rig, startRig } from './rig.js'

/** Drills mostly wait for time-outs, so each group of them has an installation of its own and runs beside the other. */
function group(name: string, drills: () => void) {
  describe('fault drills', { concurrent: true }, () => describe(name, { concurrent: false, timeout: 300_000 }, drills))
}

describeWith(['kafka', 'redis', 'postgres'], 'in a cluster', () => {
  group('of servers', serversFail)
  group('of roles and systems', rolesFail)
})

function serversFail() {
  let servers: Record<'kafka' | 'redis' | 'postgres', Server>
  let rig: Rig
  beforeAll(async () => {
    const [kafka, redis, postgres] = await Promise.all([
      startKafka(),
      startRedis({ appendonly: 'no' }),
      startPostgres(),
    ])
    servers = { kafka, redis, postgres }
    const bus = { brokers: kafka.brokers, topic: 'drills', group: 'drills' }
    rig = await startRig({ kafka: bus, redis: { url: redis.url, prefix: 'drills' }, store: postgres.url })
  }, 240_000)
  afterAll(() => Promise.all([rig, ...Object.values(servers ?? {})].map((each) => each?.close())))

  const gauge = (role: 'gateway' | 'verifier', name: string) =>
    metric(rig.roles[role].status, `understudy_${role}_${name}`)
  const checks = async () => (await (await fetch(`${rig.roles.admin.admin}/readyz`)).json()).checks

  /** By the time that each of these holds, the roles have given up on their connections to that server. */
  const missed = {
    kafka: () => eventually(async () => expect(await gauge('gateway', 'publishing')).toBe(0)),
    redis: () => eventually(async () => expect(await checks()).toMatchObject({ redis: false })),
    postgres: () => eventually(async () => expect(await gauge('verifier', 'recording')).toBe(0)),
  }

  it.each(['kafka', 'redis', 'postgres'] as const)('nothing is lost when %s is killed and started again', (name) =>
    rig.losesNothing(async () => {
      await servers[name].kill()
      await missed[name]()
      await servers[name].restart()
    }),
  )

  it.each(['kafka', 'redis'] as const)('nothing is lost when %s is frozen', (name) =>
    rig.losesNothing(async () => {
      servers[name].freeze()
      await missed[name]().finally(servers[name].thaw)
    }),
  )

  it('nothing is lost when postgres is frozen, and the admin role gives metrics and says what is wrong', () =>
    rig.losesNothing(async () => {
      const { admin } = rig.roles
      servers.postgres.freeze()
      try {
        let answered = false
        const refused = admin.api.call('GET', '/apis').finally(() => {
          answered = true
        })
        expect(await metric(admin.admin, 'process_start_time_seconds')).toBeGreaterThan(0)
        expect(answered).toBe(false)
        expect(await refused).toMatchObject({ status: 503, body: { error: expect.stringContaining('store') } })
        await missed.postgres()
        await eventually(async () => expect(await metric(admin.admin, 'understudy_ready{check="store"}')).toBe(0))
      } finally {
        servers.postgres.thaw()
      }
    }))

  it('the books balance when settings change, all servers go away, and a gateway starts meanwhile', async () => {
    const { kafka, redis, postgres } = servers
    const fate = (name: string) => metric(rig.roles.gateway.status, `understudy_gateway_requests_total{fate="${name}"}`)
    let unsettled = 0
    const { books, sent } = await rig.drill(async (load, name) => {
      await rig.inForce(() => rig.roles.admin.api.change(name, { ratio: 0.5 }))
      await Promise.all([redis.kill(), postgres.kill(), kafka.kill()])
      await missed.redis()
      for (const each of ['ratio', 'captured']) {
        const before = await fate(each)
        await eventually(async () => expect(await fate(each)).toBeGreaterThan(before + 10))
      }
      expect(await fate('no-settings')).toBe(0)

      const old = rig.roles.gateway
      rig.roles.gateway = await rig.launch.gateway()
      await load.more()
      expect(await isReady(rig.roles.gateway.status)).toBe(true)
      await Promise.all([redis.restart(), postgres.restart(), kafka.restart()])
      await eventually(async () => expect(await gauge('gateway', 'settings_version')).toBeGreaterThan(0))
      await load.more(10)
      unsettled = await fate('no-settings')
      await eventually(async () => expect(await metric(old.status, 'understudy_gateway_buffered_bytes')).toBe(0))
      expect(await old.stop()).toBe(0)
    })
    expect(unsettled).toBeGreaterThan(40)
    expect(books.match + books.mismatch + books.ratio, JSON.stringify(books)).toBe(sent - unsettled)
  })
}

function rolesFail() {
  let rig: Rig
  beforeAll(async () => {
    rig = await startRig(await freshServers())
  }, 240_000)
  afterAll(() => rig?.close())

  const replays = ({ status }) => metric(status, 'understudy_verifier_replay_seconds_count')

  it('nothing is lost when the verifier is killed and started again', () =>
    rig.losesNothing(async (load) => {
      await rig.roles.verifier.stop('SIGKILL')
      await load.more()
      rig.roles.verifier = await rig.launch.verifier()
    }))

  it('nothing is lost when the admin role is frozen, then killed and started again', () =>
    rig.losesNothing(async (load) => {
      rig.roles.admin.child.kill('SIGSTOP')
      await load.more()
      rig.roles.admin.child.kill('SIGCONT')
      await rig.roles.admin.api.apis()
      await rig.roles.admin.stop('SIGKILL')
      await load.more()
      rig.roles.admin = await rig.launch.admin()
    }))

  it('nothing is lost when a second verifier joins and the first leaves', () =>
    rig.losesNothing(async () => {
      const second = await rig.launch.verifier()
      await eventually(async () => expect(await replays(second)).toBeGreaterThan(10))
      expect(await rig.roles.verifier.stop()).toBe(0)
      rig.roles.verifier = second
    }))

  it('nothing is lost when records are corrupt or sealed with another secret; they are counted apart', async ({
    onTestFinished,
  }) => {
    const batch = batchWriter().finish({ source: 'stranger', sequence: 0, at: Date.now(), skips: [] })
    const genuine = await sealBatch(deriveKeys(SECRET), batch)
    const foreign = await sealBatch(deriveKeys('the secret of another installation'), batch)
    const publisher = kafkaPublisher(rig.bus, recordingLog())
    onTestFinished(publisher.close)
    await rig.losesNothing(async () => {
      for (const value of [Buffer.alloc(0), Buffer.from('hello'), genuine.subarray(0, -1), foreign]) {
        await publisher.publish({ key: randomBytes(4).toString('hex'), value })
      }
    })
    const causes = async () =>
      Object.fromEntries((await rig.roles.admin.api.get('/pipeline')).unreadable.map((row) => [row.cause, row.count]))
    await eventually(async () =>
      expect(await causes()).toEqual({
        'not written by an Understudy gateway': 2,
        'damaged, or sealed with another UNDERSTUDY_SECRET': 2,
      }),
    )
  })

  it('nothing is lost when clients abort before the answer, during it and during their upload', async ({
    onTestFinished,
  }) => {
    await rig.inForce(() => rig.roles.admin.api.declare({ name: 'GET /leaving/:phase' }))
    rig.legacy.handler = (request, res) => {
      if (request.url === '/leaving/during') return res.writeHead(200, { 'content-length': 1000 }).write('half') && res
      return request.url.startsWith('/leaving') ? res : legacyAnswer(request)
    }
    onTestFinished(() => {
      rig.legacy.handler = legacyAnswer
    })
    async function leave(phase: string) {
      const socket = connect(Number(new URL(rig.roles.gateway.proxy).port), '127.0.0.1')
      const arrived = new Promise((resolve) =>
        rig.legacy.server.on('request', function look({ url }) {
          if (url === `/leaving/${phase}`) resolve(rig.legacy.server.off('request', look))
        }),
      )
      const body = phase === 'upload' ? 'content-length: 1000\r\n\r\nhalf' : '\r\n'
      socket.write(`GET /leaving/${phase} HTTP/1.1\r\nhost: ledger\r\n${body}`)
      await (phase === 'during' ? once(socket, 'data') : arrived)
      socket.resetAndDestroy()
    }
    await rig.losesNothing(async () => {
      for (let n = 0; n < 10; n++) for (const phase of ['before', 'during', 'upload']) await leave(phase)
      return 30
    })
    expect(await rig.roles.admin.api.settled('GET /leaving/:phase', 30)).toEqual({ skipped: 30, aborted: 30 })
    expect(rig.candidate.asked('/leaving')).toEqual([])
  })

  it('the books balance when a verifier is frozen until another has taken its place, and then wakes', async () => {
    const { books, sent } = await rig.drill(async (load, name) => {
      const sleeper = rig.roles.verifier
      sleeper.child.kill('SIGSTOP')
      const frozenAt = load.sent()
      rig.roles.verifier = await rig.launch.verifier()
      await rig.roles.admin.api.settled(name, frozenAt + 100, PATIENT.timeout)
      const before = await replays(rig.roles.verifier)
      sleeper.child.kill('SIGCONT')
      expect(before).toBeGreaterThan(0)
      await eventually(async () => expect(await isReady(sleeper.status)).toBe(true))
      const awake = await replays(sleeper)
      await eventually(async () => expect(await replays(sleeper)).toBeGreaterThan(awake))
      expect(await sleeper.stop()).toBe(0)
    })
    // The replays that it was waiting for may have timed out.
    expect(books.match + books.mismatch + (books.error ?? 0) + (books.backoff ?? 0)).toBe(sent)
  })

  it('the books balance when the candidate hangs, resets and drips', async () => {
    const faults = [
      (res) => res,
      (res) => res.socket.resetAndDestroy() && res,
      (res) => {
        const drip = setInterval(() => res.write(' '), 100)
        return res.on('close', () => clearInterval(drip))
      },
    ]
    let broken = 0
    const { books, sent } = await rig.drill(async () => {
      rig.candidate.handler = (request, res) =>
        numberOf(request.url) % 4 === 1 && broken < 9 ? faults[broken++ % 3](res) : candidateAnswer(request)
      await eventually(() => expect(broken).toBe(9))
    })
    const mismatch = Math.floor(sent / 10)
    expect(books).toEqual({ match: sent - mismatch - 9, mismatch, error: 9, timeout: 6, unreachable: 3 })
  })

  it('a verifier applies a change of settings to what is already in Kafka', async () => {
    const { books, sent } = await rig.drill(async (load, name) => {
      expect(await rig.roles.verifier.stop()).toBe(0)
      await load.more(20)
      await rig.roles.admin.api.change(name, { mode: 'off' })
      rig.roles.verifier = await rig.launch.verifier()
      const atGateway = () => metric(rig.roles.gateway.status, 'understudy_gateway_requests_total{fate="off"}')
      const atVerifier = async () => ((await rig.roles.admin.api.api(name)).reasons.off ?? 0) - (await atGateway())
      await rig.inForce(() => rig.roles.admin.api.change(name, { mode: 'off', maxPerSecond: 499 }))
      await eventually(async () => expect(await isReady(rig.roles.verifier.status)).toBe(true))
      await rig.roles.admin.api.settled(name, load.sent())
      await rig.inForce(() => rig.roles.admin.api.change(name, { mode: 'read' }))
      await eventually(async () => expect(await atVerifier()).toBeGreaterThan(10))
    })
    expect(books.match + books.mismatch + books.off).toBe(sent)
  })

  it('the secret is rotated with exchanges in flight, and none is lost', async () => {
    const next = 'the secret that takes its place'
    const steps = [
      { UNDERSTUDY_OTHER_SECRET: next },
      { UNDERSTUDY_SECRET: next, UNDERSTUDY_OTHER_SECRET: SECRET },
      { UNDERSTUDY_SECRET: next },
    ]
    const { unreadable } = await rig.roles.admin.api.get('/pipeline')
    await rig.losesNothing(async (load, name) => {
      for (const env of steps) {
        // The gateway goes first, so that in each step it meets roles that are still on the step before.
        await rig.roll('gateway', env)
        await Promise.all([rig.roll('verifier', env), rig.roll('admin', env)])
        await rig.roles.admin.api.settled(name, load.sent())
      }
    })
    expect((await rig.roles.admin.api.get('/pipeline')).unreadable).toEqual(unreadable)
  })
}

it.concurrent.for(['verifier', 'admin'])(
  'SIGTERM ends the %s role while its start waits for a silent store',
  async (role, { onTestFinished }) => {
    const store = createServer()
    onTestFinished(() => void store.close())
    const { host } = new URL(await listen(store, { host: '127.0.0.1', port: 0 }, 'port'))
    const env = { UNDERSTUDY_STORE: `postgres://${host}/none`, UNDERSTUDY_REDIS: `redis://${host}` }
    const own = role === 'admin' ? ['--admin-port', '0'] : ['--kafka', host, '--candidate', `http://${host}`]
    const starting = launch([role, ...own], { env })
    await once(store, 'connection')
    expect(await starting.stop()).toBe(0)
    expect(starting.output.stderr).toContain('Stopping before the start is complete')
  },
)
