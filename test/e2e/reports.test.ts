import { randomUUID } from 'node:crypto'
import { afterAll, beforeAll, expect, it } from 'vitest'
import { apiId } from '../../packages/model/settings/api-name.js'
import { openStore, type Store } from '../../packages/store/store.js'
import { record } from '../../packages/store/verdicts/record.js'
import { type AdminClient, adminClient } from '../harness/admin-client.js'
import { start } from '../harness/command.js'
import { type System, startSystem } from '../harness/system.js'
import { describeWith } from '../servers/describe-with.js'
import { freshDatabase, freshRedis } from '../servers/index.js'

const HOOK_PATH = '/hooks/a-secret-path'
const DAY_MS = 86_400_000

function outcome(name: string, place?: string, more = {}) {
  return {
    api: { id: apiId(name), name },
    at: Date.now() - 10_000,
    verdict: place ? 'mismatch' : 'match',
    count: 50,
    answer: { build: 'captured-build', legacyMs: 10, candidateMs: 10 },
    sightings: place && [{ kind: 'value', place, noise: false }],
    ...more,
  }
}

describeWith(['postgres', 'redis'], 'admin processes that share a store', () => {
  let store: Store
  let hook: System
  let admin: AdminClient
  let startAdmin: () => ReturnType<typeof start>
  let running: Awaited<ReturnType<typeof start>>[] = []
  const count = (...outcomes) => record(store, [{ outcomes }])
  const messages = () => hook.seen.map(({ body }) => JSON.parse(String(body)).text)

  /** Lets the daily schedule come due while no process runs, then starts two. */
  async function nextPeriod(reports: number) {
    await Promise.all(running.map((each) => each.stop()))
    await store.transaction((sql) => sql(`update schedules set due_at = now() - interval '3 days'`))
    running = await Promise.all([startAdmin(), startAdmin()])
    admin = adminClient(running[0].admin)
    await expect.poll(async () => (await admin.get('/reports')).total).toBe(reports)
    return admin.get(`/reports/${(await admin.get('/reports')).reports[0].id}`)
  }

  beforeAll(async () => {
    const [url, redis] = await Promise.all([freshDatabase(), freshRedis()])
    store = openStore({ url })
    hook = await startSystem((_, res) =>
      hook.seen.length > 1 ? {} : res.writeHead(307, { location: '/elsewhere' }).end(),
    )
    const flags = ['--store', url, '--redis', redis.url, '--redis-prefix', redis.prefix, '--admin-port', '0']
    startAdmin = () => start(['admin', ...flags], { env: { UNDERSTUDY_WEBHOOK_URL: hook.url + HOOK_PATH } })
  })
  afterAll(() => {
    hook.close()
    return store.close()
  })

  it('make one report, and deliver it once, with a retry, no redirect and nothing from traffic', async () => {
    const places = ['$.body.capturedKey', '$.body.mended']
    await count(...places.map((place) => outcome('GET /captured', place)), outcome('GET /quiet', '$.body.unseen'))
    const report = await nextPeriod(1)
    expect(report.summary).toMatchObject({ compared: 150, new: 3 })
    const states = async () => (await admin.get('/webhook')).deliveries.map(({ state }) => state)
    await expect.poll(states).toEqual(['delivered', 'delivered'])
    expect(hook.seen.map(({ url }) => url)).toEqual([HOOK_PATH, HOOK_PATH, HOOK_PATH])
    expect(messages().join()).toMatch(/3 new findings/)
    expect(messages().join()).toMatch(/Compared: 150/)
    expect(messages().join()).not.toMatch(/captured|mended|quiet/)
    const shown = running.map(({ output }) => output.stderr).join() + (await admin.download('/webhook'))
    expect(shown).not.toContain(HOOK_PATH)
  })

  it('set the next period against the one before, and hold back a second alert', async () => {
    const slow = { answer: { build: 'b', legacyMs: 10, candidateMs: 200 } }
    await count(outcome('GET /captured', '$.body.capturedKey', slow), outcome('GET /captured', '$.body.fresh', slow))
    const { summary, document } = await nextPeriod(2)
    expect(summary).toMatchObject({ compared: 100, new: 1, continuing: 1, resolved: 1, slower: 1 })
    const section = (title: string) => JSON.stringify(document.sections.find((each) => each.title === title))
    expect(section('Resolved findings')).toContain('mended')
    expect(section('Findings whose API was not compared')).toContain('unseen')
    await expect.poll(() => hook.seen.length).toBe(4)
    expect((await admin.get('/webhook')).deliveries).toHaveLength(3)
    expect((await admin.get('/reports')).total).toBe(2)
  })

  it('read a schedule in its own time zone, and refuse one that never comes', async () => {
    const { dueAt } = await admin.post('/schedules', { name: 'Morning', cron: '30 8 * * mon-fri', zone: 'Asia/Seoul' })
    expect(dueAt).toMatch(/T23:30:00/)
    expect((await admin.call('POST', '/schedules', { name: 'Never', cron: '0 0 31 2 *' })).body.error).toMatch(
      /^cron must/,
    )
  })

  it('prune old examples and fine counts, and keep the sums', async () => {
    const at = Date.now() - 15 * DAY_MS
    const request = { method: 'GET', url: '/old', body: '' }
    const content = { at: new Date(at).toISOString(), request, legacy: { status: 200, body: '' }, differences: [] }
    await count(
      outcome('GET /old', '$.body.a', {
        at,
        example: { id: randomUUID(), requestKey: 'a', provisional: false, content },
      }),
    )
    expect(await admin.findings('GET /old')).toMatchObject([{ examples: { length: 1 } }])
    await startAdmin()
    const periods = async (span: string) => (await admin.get(`/apis/${apiId('GET /old')}?span=${span}`)).periods
    await expect.poll(() => periods('minute')).toEqual([])
    expect(await periods('day')).toMatchObject([{ counts: { mismatch: 50 } }])
    expect(await admin.findings('GET /old')).toMatchObject([{ count: 50, examples: [] }])
  })
})
