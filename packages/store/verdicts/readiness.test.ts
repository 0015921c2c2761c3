import { hash } from 'node:crypto'
import { readFileSync } from 'node:fs'
import pg from 'pg'
import { afterAll, beforeAll, beforeEach, describe, expect, it, onTestFinished } from 'vitest'
import { assessOutcomes } from '../../../test/harness/evidence.js'
import { describeWith } from '../../../test/servers/describe-with.js'
import { freshDatabase } from '../../../test/servers/index.js'
import { apiId } from '../../model/settings/api-name.js'
import { waiverKey } from '../../model/settings/rule.js'
import { changeSettings } from '../settings/change.js'
import { declareApi, overrideApi, overrideGlobal } from '../settings/settings.js'
import { openStore } from '../store.js'
import { readApis } from './read-apis.js'
import { overviewFilterSchema, readOverview } from './read-overview.js'
import { record } from './record.js'

const api = { id: apiId('GET /a'), name: 'GET /a' }
const waiver = { at: '$.headers.x-frame-options', by: 'security', reason: 'New header' }
let clock = Date.now() - 3_600_000

const keyOf = (n: number) => hash('sha1', `${n}`, 'buffer').readUInt32LE()
const good = (length: number, build = 'a', more = {}) =>
  Array.from({ length }, (_, n) => {
    const answer = { build, candidateMs: 1 }
    return { api, at: clock++, count: 1, verdict: 'match', success: keyOf(n), answerKey: keyOf(~n), answer, ...more }
  })
const down = (count: number) => [{ api, at: clock++, count, verdict: 'skipped', reason: 'backoff' }]

describeWith(['postgres'], 'readiness in the store', () => {
  let store: ReturnType<typeof openStore>
  beforeAll(async () => {
    store = openStore({ url: await freshDatabase() })
  })
  beforeEach(() =>
    store.transaction(async (sql) => {
      await sql(`truncate apis cascade; update settings set overrides = '{}'`)
      await declareApi(sql, { name: api.name, mode: 'read' })
    }),
  )
  afterAll(() => store.close())
  async function recordEach(...batches: object[][]) {
    for (const outcomes of batches) await record(store, [{ outcomes }])
  }
  async function view() {
    const [one] = await store.transaction((sql) => readApis(sql, true, api.id))
    const overview = await store.transaction((sql) => readOverview(sql, true, overviewFilterSchema.parse({})))
    expect(overview.apis.find(({ id }) => id === api.id).readiness).toEqual(one.readiness)
    return one
  }
  const state = async () => (await view()).readiness.state
  const change = (settings: object) =>
    store.transaction((sql) => changeSettings(sql, 'test', () => overrideApi(sql, api.id, settings)))
  const changeGlobal = (settings: object) =>
    store.transaction((sql) => changeSettings(sql, 'test', () => overrideGlobal(sql, settings)))

  it('is the same in many batches as in memory', async () => {
    const batches = [good(2000), down(20), good(2000), good(500, 'a', { answerKey: 1 })]
    await recordEach(...batches)
    expect(await view()).toMatchObject(assessOutcomes(batches.flat()))
    expect(await state()).toBe('ready')
  })

  it.each([
    { verdict: 'skipped', reason: 'cutover' },
    { verdict: 'skipped', reason: 'no-response' },
    { verdict: 'error', reason: 'fell-back' },
  ])('is unproven on a build known only from $reason, and ready again on the old one', async (outcome) => {
    await recordEach(good(3300, 'b3'), [{ api, at: clock++, count: 9, build: 'b4', ...outcome }])
    expect(await view()).toMatchObject({ standing: { build: 'b4' }, readiness: { state: 'unproven' } })
    clock += 60_000
    await recordEach([{ api, at: clock++, count: 1, build: 'b3', verdict: 'skipped', reason: 'cutover' }])
    expect(await view()).toMatchObject({ standing: { build: 'b3' }, readiness: { state: 'ready' } })
  })

  it('is unproven once a new build answers another API, until this one is asked again', async () => {
    const other = { id: apiId('GET /b'), name: 'GET /b' }
    await recordEach(good(3300, 'b3'), good(1, 'b3', { api: other }))
    expect(await state()).toBe('ready')
    await recordEach(good(1, 'b4', { api: other }))
    expect(await state()).toBe('unproven')
    await recordEach(good(1, 'b3'), good(1, 'b4', { api: other }))
    expect(await state()).toBe('ready')
  })

  describe.each([
    ['in one batch, in any order', (batches) => [batches.toReversed().flat()]],
    ['in several batches', (batches) => batches],
  ])('charges requests without an answer, %s,', (_, batched) => {
    it('to the build that had been answering', async () => {
      await recordEach(...batched([good(3300), down(600)]))
      expect(await view()).toMatchObject({ standing: { against: { backoff: 600 } }, readiness: { state: 'unproven' } })
    })

    it('and not to the build that ends the gap', async () => {
      await recordEach(...batched([down(600), good(10, 'a'), down(600), good(3300, 'b')]))
      expect(await view()).toMatchObject({ standing: { build: 'b' }, readiness: { state: 'ready' } })
    })

    it('and to the newer build while a deployment rolls', async () => {
      clock += 60_000 - (clock % 60_000)
      await recordEach(...batched([good(10, 'a'), good(3300, 'b'), good(10, 'a'), down(600)]))
      expect((await view()).standing).toMatchObject({ build: 'b', against: { backoff: 600 } })
    })
  })

  describe.each([
    ["an API's", change],
    ['a global', changeGlobal],
  ])('rests on %s narrow waiver', (_, set) => {
    beforeEach(async () => {
      await set({ waivers: [waiver, { ...waiver, at: '$.body.unused' }] })
      await recordEach(good(3000, 'a', { verdict: 'waived', waivers: [waiverKey(waiver)] }))
    })

    it('for as long as it is in force', async () => {
      await set({ waivers: [{ ...waiver, expires: '2020-01-01' }] })
      expect(await state()).toBe('unproven')
      await set({ waivers: [{ ...waiver, reason: 'Renewed' }] })
      expect((await view()).readiness).toMatchObject({ state: 'ready', waivers: [{ reason: 'Renewed', count: 3000 }] })
    })

    it('and starts again when it is removed', async () => {
      await set({ waivers: [] })
      expect(await state()).toBe('untested')
    })
  })

  it.each([
    ['success changes', () => change({ success: { status: 201 } })],
    ['the default of success changes', () => changeGlobal({ defaults: { success: { status: 201 } } })],
    ['a read becomes a write', () => change({ mode: 'write' })],
  ])('starts again when %s', async (_, changed) => {
    await recordEach(good(3000))
    await changed()
    expect(await state()).toBe('untested')
  })

  it('starts again when noise gets its rule', async () => {
    await recordEach(good(100, 'a', { verdict: 'inconclusive', reason: 'noise' }))
    expect(await state()).toBe('unproven')
    await change({ rules: [{ at: '$.body.id', as: 'uuid' }] })
    expect(await state()).toBe('untested')
  })

  it('keeps the agreements and the errors that the first schema stored', async () => {
    const url = await freshDatabase()
    const client = new pg.Client(url)
    await client.connect()
    await client.query(`create schema understudy; set search_path = understudy;
      create table migrations (number int primary key, at timestamptz not null default now());
      insert into migrations values (1);
      ${readFileSync(new URL('../migrations/001-initial.sql', import.meta.url), 'utf8')};
      insert into apis (id, name) values ('a', 'GET /a'), ('b', 'GET /b');
      insert into builds select id, '', now(), now(), '{}', standing::jsonb, repeat('1', 500)::bit(2048)
      from (values ('a', '{"match": 3000}'), ('b', '{"match": 3000, "error": 25}')) as old (id, standing)`)
    await client.end()
    const upgraded = openStore({ url })
    onTestFinished(() => upgraded.close())
    expect(await upgraded.transaction((sql) => readApis(sql, true))).toMatchObject([
      { readiness: { state: 'ready', comparisons: 3000 } },
      { standing: { error: 25, against: { error: 25 } }, readiness: { state: 'unproven' } },
    ])
  })
})
