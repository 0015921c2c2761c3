import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, it } from 'vitest'
import { REPLAY_NOTE_HEADER } from '../../packages/model/traffic/replay-note.js'
import { describeWith } from '../servers/describe-with.js'
import { mariadb } from '../writes/mysql-engine.js'
import { postgres } from '../writes/postgres-engine.js'
import { brief } from '../writes/setup.js'
import { startRig } from './rig.js'

const NETWORK = `postgres-js open-socket new-socket udp http2 open-http2-stream
  ioredis ioredis-multi node-redis node-redis-multi`.split(/\s+/)
const LOCAL = 'thread child child-sync append write write-promise write-stream rename open-descriptor open-handle'
/** Each way to cause an effect, with the reason for which it stops a rehearsal. */
const WAYS = [
  ...['insert', 'notify', 'fetch', 'node-http'].map((way) => [way, undefined]),
  ...NETWORK.map((way) => [way, 'network-write']),
  ...LOCAL.split(' ').map((way) => [way, 'uncontained']),
]

describeWith(['postgres', 'redis'], 'a process with the library', () => {
  let rig: Awaited<ReturnType<typeof startRig>>
  let legacy: Awaited<ReturnType<typeof rig.start>>
  let awaiting: typeof legacy
  let deferring: typeof legacy
  let replaying: typeof legacy
  beforeAll(async () => {
    rig = await startRig()
    ;[legacy, awaiting, deferring, replaying] = await Promise.all([
      rig.start(),
      rig.start({}),
      rig.start({}),
      rig.start({}),
    ])
  })
  afterAll(() => rig.close())

  async function expectOnlyLegacysEffect(way, id) {
    expect(await rig.effects(id)).toBe(0)
    expect((await legacy.post(`/${way}/${id}`)).status).toBe(200)
    await expect.poll(() => rig.effects(id)).toBe(1)
  }

  it.each(WAYS)('has no effect through %s in a rehearsal', async (way, reason) => {
    const { outcome, stop } = await awaiting.rehearse(`/${way}/now-${way}`)
    expect([outcome, stop?.reason]).toEqual([reason ? 'stopped' : 'rehearsed', reason])
    await expectOnlyLegacysEffect(way, `now-${way}`)
  })

  it.each(WAYS)('has no effect through %s from a timer, and lives on', async (way) => {
    await deferring.rehearse(`/later/${way}/later-${way}`)
    await deferring.printed(new RegExp(`Trying later-${way}\n`))
    expect((await fetch(`${deferring.url}/healthz`)).status).toBe(200)
    await expectOnlyLegacysEffect(way, `later-${way}`)
  })

  it.each(['fetch', 'node-http', 'child', 'append', ...NETWORK])(
    'makes no call through %s for a replayed read, and says so',
    async (way) => {
      const { headers } = await replaying.replay(`/${way}/replayed-${way}`)
      expect(headers.get(REPLAY_NOTE_HEADER)).toBe('call')
      await expectOnlyLegacysEffect(way, `replayed-${way}`)
    },
  )

  it('says when a replayed read tried to write', async () => {
    for (const app of [replaying, awaiting]) {
      expect((await app.replay('/insert/replayed')).headers.get(REPLAY_NOTE_HEADER)).toBe('write')
    }
    await expectOnlyLegacysEffect('insert', 'replayed')
  })

  it.each(['get', 'node-get'])("lets a replayed read's GET through %s out, until it rehearses", async (way) => {
    const statuses = [replaying, awaiting].map(async (app) => (await app.replay(`/${way}/safe-${way}`)).json())
    expect([await Promise.all(statuses), await rig.effects(`safe-${way}`)]).toEqual([[200, 503], 1])
  })

  it('goes on reading from Redis after it has refused commands', async () => {
    expect(await (await awaiting.replay('/redis-reads')).json()).toEqual([0, 0])
    expect(String((await awaiting.rehearse('/redis-reads')).response.body)).toBe('[0,0]')
    expect((await awaiting.replay('/node-redis/again')).status).toBe(500)
  })

  it('fails at once on a driver whose connection it has closed', async () => {
    expect((await awaiting.rehearse('/postgres-js/again')).stop.reason).toBe('network-write')
    expect((await awaiting.replay('/postgres-js/again')).status).toBe(500)
  })

  it('lets a rehearsal use temporary files, and removes them', async () => {
    const before = readdirSync(rig.temporary)
    expect(brief((await awaiting.rehearse('/upload/scan')).prediction.changes)).toEqual(['notes - > scan,0'])
    expect(readdirSync(rig.temporary)).toEqual(before)
  })

  it('lets through the hosts, files and programs that are allowed', async () => {
    const { tcp, http, redis, folder } = rig.sinks
    const allow = [`127.0.0.1:${tcp}`, new URL(http).host, new URL(redis).host]
    const app = await rig.start({ outbound: { allow }, allowPaths: [folder, 'sh'] })
    for (const way of ['new-socket', 'fetch', 'ioredis', 'node-redis', 'node-redis-multi', 'append', 'child']) {
      expect((await app.rehearse(`/${way}/allowed-${way}`)).stop).toBeUndefined()
      await expect.poll(() => rig.effects(`allowed-${way}`)).toBe(1)
    }
  })

  it("keeps its logs and pino's transports, and loads TypeScript through tsx", async () => {
    const file = (name) => join(rig.sinks.folder, name)
    for (const type of ['mts', 'cts']) writeFileSync(file(`module.${type}`), `export const text: string = '${type}'`)
    const app = await rig.start({}, { atStart: 'pino', node: ['--import', 'tsx'] })
    const reply = await app.rehearse('/typescript/module')
    expect([reply.stop, String(reply.response?.body)]).toEqual([undefined, '"mtscts"'])
    expect((await app.rehearse('/log/line')).stop).toBeUndefined()
    for (const name of ['app.log', 'threaded.json', 'direct.json']) {
      await expect.poll(() => readFileSync(file(name), 'utf8')).toContain('line')
    }
  })

  it.each([
    ['thread', 'has a worker thread'],
    ['child', 'has the child process'],
    ['cluster', 'node:cluster'],
  ])('refuses to rehearse with a %s from before the library, and is left as it was', async (atStart, detail) => {
    const app = await rig.start({}, { atStart })
    expect((await app.rehearse('/insert/never')).stop).toEqual({
      reason: 'uncontained',
      detail: expect.stringContaining(detail),
    })
    await app.post(`/insert/with-${atStart}`)
    expect([await rig.effects('never'), await rig.effects(`with-${atStart}`)]).toEqual([0, 1])
  })
})

for (const engine of [postgres, mariadb]) {
  describeWith([engine.server, 'redis'], `work that has lost its context, on ${engine.name}`, () => {
    let rig: Awaited<ReturnType<typeof startRig>>
    let app: Awaited<ReturnType<typeof rig.start>>
    beforeAll(async () => {
      rig = await startRig(engine)
      app = await rig.start({}, { connects: false })
      await app.rehearse('/healthz')
    })
    afterAll(() => rig.close())

    it('belongs to the open rehearsal when a timer takes it from a queue', async () => {
      const { prediction } = await app.rehearse('/polled/p')
      expect([brief(prediction.changes), prediction.uncertain]).toEqual([['notes - > p,0'], ['notes']])
      expect(await rig.effects('p')).toBe(0)
    })

    it.each(['rehearse', 'replay'])('belongs to it behind the job of an earlier %s in p-queue', async (earlier) => {
      await app[earlier]('/hold-queue')
      expect(brief((await app.rehearse('/p-queue/q')).prediction.changes)).toEqual(['notes - > q,0'])
      expect(await rig.effects('q')).toBe(0)
    })

    it('is certain where a DataLoader batches only its own work', async () => {
      const { prediction } = await app.rehearse('/dataloader/c')
      expect([brief(prediction.changes), prediction.uncertain]).toEqual([['notes - > c,0'], []])
    })

    it("is uncertain where a DataLoader's batch was begun by an earlier rehearsal", async () => {
      await app.rehearse('/dataloader-unawaited/d')
      expect((await app.rehearse('/dataloader/e')).prediction.uncertain).toEqual(['notes'])
      expect([await rig.effects('d'), await rig.effects('e')]).toEqual([0, 0])
    })

    it('is refused between rehearsals, and later predictions name its table', async () => {
      await app.rehearse('/later/insert/f')
      await app.printed(/Trying f/)
      const unfollowed = async () => (await app.rehearse('/healthz')).prediction.unfollowed
      await fetch(`${app.url}/healthz`)
      await expect.poll(unfollowed).toEqual([{ kind: 'deferred', name: 'notes' }])
      expect(await rig.effects('f')).toBe(0)
    })
  })
}
