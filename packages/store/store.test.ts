import { randomUUID } from 'node:crypto'
import { afterAll, beforeAll, beforeEach, describe, expect, it, onTestFinished } from 'vitest'
import { describeWith } from '../../test/servers/describe-with.js'
import { freshDatabase } from '../../test/servers/index.js'
import { MAX_DISCOVERED } from '../apis/discovery.js'
import { apiId } from '../model/settings/api-name.js'
import { configSchema } from '../model/settings/settings.js'
import { EXAMPLES_PER_FINDING, MAX_FINDINGS_PER_API } from '../model/verdicts/outcome.js'
import { copySettings, restoreSettings } from './embedded/settings-copy.js'
import { applyConfig, overrideApi, overrideGlobal, readGlobal, readSnapshot } from './settings/settings.js'
import { openStore } from './store.js'
import { recordLegacyAnswers } from './verdicts/legacy-answers.js'
import { readApis, readBuilds, readPeriods } from './verdicts/read-apis.js'
import { readFindings } from './verdicts/read-findings.js'
import { readPipeline } from './verdicts/read-pipeline.js'
import { record } from './verdicts/record.js'
import { BUILDS_PER_API, prune } from './verdicts/retention.js'

const AT = Date.UTC(2027, 0, 2, 10, 30)
const apiOf = (name: string) => ({ id: apiId(name), name })
const api = apiOf('GET /a')
const match = (more = {}) => ({ api, at: AT, verdict: 'match', count: 1, ...more })
const mismatch = (place: string, more = {}) =>
  match({ verdict: 'mismatch', sightings: [{ kind: 'value', place, noise: false }], ...more })
const example = (url: string, at: number, provisional = false) => ({
  id: randomUUID(),
  requestKey: url,
  provisional,
  content: {
    at: new Date(at).toISOString(),
    request: { method: 'GET', url, body: '' },
    legacy: { status: 200, body: '' },
    differences: [],
  },
})

describeWith(['postgres'], 'the store', () => {
  let url: string
  let store: ReturnType<typeof openStore>
  beforeAll(async () => {
    url = await freshDatabase()
    store = openStore({ url })
  })
  beforeEach(() =>
    store.transaction((sql) =>
      sql(
        `truncate apis, totals, audit, examples, offsets, sources, unreadable cascade; update settings set from_file = '{}', overrides = '{}'`,
      ),
    ),
  )
  afterAll(() => store.close())
  const view = async () => (await store.transaction((sql) => readApis(sql, true, api.id)))[0]
  const findings = () => store.transaction((sql) => readFindings(sql, { limit: 1000, offset: 0 }))

  it('keeps the newest builds of an API whose every answer names another', async () => {
    const now = Date.now()
    const outcomes = Array.from({ length: 3 * BUILDS_PER_API }, (_, n) =>
      match({ at: now + n, answer: { build: `${n}`, candidateMs: 1 } }),
    )
    await record(store, [{ outcomes }])
    await prune(store, 14)
    const kept = await store.transaction((sql) => sql('select count(*), min(build::int) from builds'))
    expect(kept).toEqual([{ count: BUILDS_PER_API, min: 2 * BUILDS_PER_API }])
    expect((await view()).counts.match).toBe(3 * BUILDS_PER_API)
  })

  it("gives a store made anew the settings of a cutover, and legacy's answers that it is watched against", async () => {
    await record(store, [{ outcomes: [match()] }])
    const [copy, before] = await store.transaction(async (sql) => {
      await recordLegacyAnswers(sql, [{ api_id: api.id, answers: 100, clientError: 40, signIn: 0, redirect: 0 }])
      await overrideApi(sql, api.id, { cutover: { share: 1 } })
      return [await copySettings(sql), await readSnapshot(sql, true)]
    })
    expect(before.apis[0].legacyAnswers).toMatchObject({ clientError: 40 })
    expect(await store.transaction((sql) => restoreSettings(sql, copy))).toBe(false)
    const fresh = openStore({ url: await freshDatabase() })
    onTestFinished(fresh.close)
    expect(await fresh.transaction((sql) => restoreSettings(sql, copy))).toBe(true)
    expect(await fresh.transaction((sql) => readSnapshot(sql, true))).toEqual(before)
  })

  it('does not let the retry of a mismatch that was lost with an earlier store cancel another', async () => {
    await store.transaction(async (sql) => restoreSettings(sql, { ...(await copySettings(sql)), made: 'earlier' }))
    const retryOf = (at: number) => ({ outcomes: [mismatch('$.a', { at, count: -1 }), match({ at })] })
    const [lost, counted] = [Date.now() - 60_000, Date.now() + 60_000]
    await record(store, [{ outcomes: [mismatch('$.a', { at: counted, count: 2 })] }, retryOf(lost), retryOf(counted)])
    expect((await view()).counts).toMatchObject({ match: 1, mismatch: 1 })
  })

  describe('records verdicts', () => {
    it('under one API once a gateway has found that words are slugs, whenever they come', async () => {
      const under = (...paths: string[]) =>
        record(store, [
          { outcomes: paths.map((path) => mismatch('$.body.fee', { api: apiOf(`GET /dragons/${path}`) })) },
        ])
      await under(':id', 'smaug', 'smaug/eggs', 'search', 'slay')
      await store.transaction((sql) => sql(`update apis set overrides = '{"mode":"off"}' where name like '%slay'`))
      await under(':slugOrId')
      await under('toothless', ':id')
      const apis = await store.transaction((sql) => readApis(sql, true))
      expect(Object.fromEntries(apis.map(({ name, counts }) => [name, counts.mismatch]))).toEqual({
        'GET /dragons/:slugOrId': 5,
        'GET /dragons/:slugOrId/eggs': 1,
        'GET /dragons/search': 1,
        'GET /dragons/slay': 1,
      })
      expect(await store.transaction((sql) => sql('select count from findings order by 1'))).toEqual(
        [1, 1, 1, 5].map((count) => ({ count })),
      )
    })

    it('by API, minute and build, with both latencies', async () => {
      const answer = (build: string) => ({ build, legacyMs: 4, candidateMs: 40 })
      await record(store, [
        { outcomes: [match({ answer: answer('a') }), match({ at: AT + 60_000, answer: answer('b') })] },
      ])
      await record(store, [{ outcomes: [match({ verdict: 'skipped', reason: 'ratio', count: 9 })] }])
      expect(await view()).toMatchObject({
        counts: { match: 2, skipped: 9 },
        reasons: { ratio: 9 },
        latencyMs: { legacy: { p50: 4 }, candidate: { p50: 40 } },
      })
      const matches = async (span) =>
        (await store.transaction((sql) => readPeriods(sql, api.id, span, 9))).map((p) => p.counts.match)
      expect([await matches('minute'), await matches('hour')]).toEqual([[1, 1], [2]])
      expect(await store.transaction((sql) => readBuilds(sql, api.id))).toMatchObject([{ build: 'b' }, { build: 'a' }])
    })

    it('counting a resent batch once, in any order, and showing the gaps', async () => {
      const batch = (sequence: number) => ({ batch: { source: 'gateway', sequence }, outcomes: [match()] })
      await record(store, [batch(4), batch(1), batch(1)])
      expect(await record(store, [batch(4), batch(2)])).toEqual([batch(2)])
      expect((await view()).counts.match).toBe(3)
      expect((await store.transaction(readPipeline)).missingBatches).toBe(2)
    })

    it('counting a redelivered record once, even if two verifiers race', async () => {
      const entries = [0, 1, 2].map((offset) => ({ position: { stream: 't/0', offset, at: AT }, outcomes: [match()] }))
      const broken = { position: { stream: 't/0', offset: 3, at: AT }, outcomes: [], unreadable: 'damaged' }
      await Promise.all([2, 4, 3, 4].map((length) => record(store, [...entries, broken].slice(0, length))))
      expect((await view()).counts.match).toBe(3)
      expect((await store.transaction(readPipeline)).unreadable).toMatchObject([{ cause: 'damaged', count: 1 }])
    })

    it('when a topic is made anew and its offsets start again', async () => {
      const entry = (offset: number, at: number) => ({ position: { stream: 't/0', offset, at }, outcomes: [match()] })
      await record(store, [entry(500, AT), entry(0, AT + 1), entry(1, AT + 1), entry(1, AT + 1)])
      expect((await view()).counts.match).toBe(3)
    })

    it('whole or not at all', async () => {
      const entry = { batch: { source: 'gateway', sequence: 0 }, outcomes: [match()] }
      await expect(
        record(store, [{ ...entry, outcomes: [match(), mismatch('$.a', { count: Number.NaN })] }]),
      ).rejects.toThrow('null value')
      await record(store, [entry])
      expect((await view()).counts).toMatchObject({ match: 1, mismatch: 0 })
    })

    it('with a bounded number of discovered APIs', async () => {
      const outcomes = Array.from({ length: 2 * MAX_DISCOVERED + 50 }, (_, n) => match({ api: apiOf(`GET /p${n}`) }))
      await record(store, [{ outcomes }])
      const apis = await store.transaction((sql) => readApis(sql, true))
      expect(apis).toHaveLength(2 * MAX_DISCOVERED + 1)
      expect(apis.find(({ name }) => name === 'GET /*').counts.match).toBe(50)
    })
  })

  describe('keeps findings', () => {
    it('with the newest few examples, each of another request', async () => {
      const outcomes = Array.from({ length: 30 }, (_, n) =>
        mismatch('$.body.fee', { example: example(`/a?${Math.min(n, 20)}`, AT + n) }),
      )
      await record(store, [{ outcomes }])
      const [finding] = await findings()
      expect(finding.count).toBe(30)
      expect(finding.examples.map(({ url }) => url)).toEqual(['/a?20', '/a?19', '/a?18', '/a?17', '/a?16'])
      expect(await store.transaction((sql) => sql('select id from examples'))).toHaveLength(EXAMPLES_PER_FINDING)
    })

    it('and lets a retry take one back without a trace', async () => {
      const first = mismatch('$.body.fee', { example: example('/a', AT, true) })
      await record(store, [{ outcomes: [first] }])
      await record(store, [
        { outcomes: [{ ...first, example: undefined, count: -1, withdraws: first.example.id }, match()] },
      ])
      expect((await view()).counts).toMatchObject({ match: 1, mismatch: 0 })
      expect(await findings()).toEqual([])
      expect(await store.transaction((sql) => sql('select id from examples'))).toEqual([])
    })

    it('up to a limit, and counts the rest together', async () => {
      await record(store, [
        { outcomes: Array.from({ length: MAX_FINDINGS_PER_API + 20 }, (_, n) => mismatch(`$.body.f${n}`)) },
      ])
      expect(await findings()).toHaveLength(MAX_FINDINGS_PER_API + 1)
      expect((await findings())[0]).toMatchObject({ place: '$', count: 20 })
      await record(store, [{ outcomes: [mismatch('$.body.f0'), mismatch('$.body.later')] }])
      expect((await findings()).slice(0, 2)).toMatchObject([{ count: 21 }, { place: '$.body.f0', count: 2 }])
    })

    it('without reading the others when none is new', async () => {
      await record(store, [{ outcomes: Array.from({ length: 100 }, (_, n) => mismatch(`$.body.f${n}`)) }])
      const rowsRead = []
      await store.transaction((sql) => {
        const watched = (...args) =>
          sql(...args).then((rows = []) => {
            rowsRead.push(...rows)
            return rows
          })
        return record({ transaction: (work) => work(watched) }, [{ outcomes: [mismatch('$.body.f7')] }])
      })
      expect(rowsRead.length).toBeLessThan(5)
      expect((await findings())[0]).toMatchObject({ place: '$.body.f7', count: 2 })
    })
  })

  describe('lets the later change of a setting win', () => {
    const file = (config: object) => store.transaction((sql) => applyConfig(sql, configSchema.parse(config)))

    it('so an unchanged file does not undo an override, and a changed one does', async () => {
      await file({ apis: [{ name: api.name, ratio: 0.5 }] })
      await store.transaction((sql) => overrideApi(sql, api.id, { ratio: 0.1, mode: 'off' }))
      await file({ apis: [{ name: api.name, ratio: 0.5, maxPerSecond: 9 }] })
      expect((await view()).settings).toMatchObject({ ratio: 0.1, mode: 'off', maxPerSecond: 9 })
      await file({ apis: [{ name: api.name, ratio: 0.7 }] })
      expect(await view()).toMatchObject({
        settings: { ratio: 0.7, mode: 'off', maxPerSecond: 500 },
        overridden: ['mode'],
      })
    })

    it('among the defaults too, one by one', async () => {
      await file({ defaults: { ratio: 0.5, maxPerSecond: 9 } })
      await store.transaction((sql) => overrideGlobal(sql, { paused: true, defaults: { ratio: 0.1 } }))
      await file({ defaults: { ratio: 0.5, maxPerSecond: 8 } })
      expect((await store.transaction(readGlobal)).global).toMatchObject({
        paused: true,
        defaults: { ratio: 0.1, maxPerSecond: 8 },
      })
    })

    it('and stops treating a POST as a read once the file no longer says so', async () => {
      await file({ apis: [{ name: 'POST /search', mode: 'read' }] })
      const before = await store.transaction((sql) => readSnapshot(sql, true))
      await file({})
      expect(await store.transaction((sql) => readSnapshot(sql, true, before.version))).toMatchObject({ apis: [] })
    })
  })

  it('is migrated once when several processes start together', async () => {
    const fresh = await freshDatabase()
    const stores = [1, 2, 3].map(() => openStore({ url: fresh }))
    const versions = await Promise.all(stores.map(async (each) => (await each.transaction(readGlobal)).version))
    expect(new Set(versions).size).toBe(1)
    await stores[0].transaction((sql) => sql('insert into migrations (number) values (999)'))
    stores.push(openStore({ url: fresh }))
    await expect(stores[3].transaction(readGlobal)).rejects.toThrow('written by a newer Understudy')
    await Promise.all(stores.map((each) => each.close()))
  })
})
