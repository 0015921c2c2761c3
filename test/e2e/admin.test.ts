import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { readConfig } from '../../services/cli/files/config.js'
import { adminClient } from '../harness/admin-client.js'
import { scratchFolder } from '../harness/command.js'
import { type Serve, startServe } from '../harness/serve.js'
import { inParallel, type System, startSystem } from '../harness/system.js'

let legacy: System
let candidate: System
let serve: Serve
let feeOffset = -1
let build = 'one'

beforeAll(async () => {
  const side = (isCandidate: boolean) =>
    startSystem(({ url }, res) => {
      if (isCandidate) res.setHeader('x-build', build)
      if (url.startsWith('/locked')) res.statusCode = 401
      const n = Number(/\d+/.exec(url)?.[0] ?? 0)
      const currency = n % 10 === 0 ? 'USD' : 'KRW'
      const isWrong =
        isCandidate &&
        (url.startsWith('/fees') ||
          url.startsWith('/regions') ||
          (url.startsWith('/fx') && currency === 'USD' && build === 'two'))
      return { currency, [url.startsWith('/fx') ? 'spread' : 'fee']: n + (isWrong ? feeOffset : 0) }
    })
  ;[legacy, candidate] = await Promise.all([side(false), side(true)])
  serve = await startServe({
    legacy: legacy.url,
    candidate: candidate.url,
    config: { defaults: { maxPerSecond: 100_000 } },
  })
})
afterAll(() => {
  legacy.close()
  candidate.close()
})

const send = (count: number, pathOf: (n: number) => string) =>
  inParallel(count, 8, async (n) => (await fetch(serve.proxy + pathOf(n))).text())

describe('access', () => {
  it('every route refuses a missing token, and every mutation a viewer', async () => {
    const viewer = adminClient(serve.admin, (await serve.api.post('/tokens', { name: 'wall', role: 'viewer' })).token)
    const { paths } = await serve.api.get('/openapi.json')
    for (const group of ['findings', 'causes', 'reports', 'tokens', 'audit'])
      expect(paths).toHaveProperty([`/api/${group}`])
    for (const [template, operations] of Object.entries(paths)) {
      const path = template.slice('/api'.length).replace(/\{\w+\}/g, '0123456789abcdef')
      for (const method of Object.keys(operations).map((name) => name.toUpperCase())) {
        expect((await fetch(`${serve.admin}/api${path}`, { method })).status, `${method} ${path}`).toBe(401)
        if (method !== 'GET') expect((await viewer.call(method, path, {})).status, `${method} ${path}`).toBe(403)
      }
    }
    expect((await viewer.call('GET', '/overview')).status).toBe(200)
  })

  it('a token is kept only as a hash, names its changes, and ends when it is revoked', async () => {
    const { id, token } = await serve.api.post('/tokens', { name: 'night shift', role: 'operator' })
    const operator = adminClient(serve.admin, token)
    await serve.api.declare({ name: 'GET /audited', ratio: 0.5 })
    await operator.change('GET /audited', { ratio: 0.25 })
    expect((await serve.api.get('/audit')).entries[0]).toMatchObject({
      by: 'night shift',
      target: 'GET /audited',
      before: { ratio: 0.5 },
      after: { ratio: 0.25 },
    })
    await serve.api.call('DELETE', `/tokens/${id}`)
    expect((await operator.call('GET', '/apis')).status).toBe(401)
    const files = readdirSync(serve.data, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile())
    expect(files.filter((file) => readFileSync(join(file.parentPath, file.name)).includes(token))).toEqual([])
  })

  it('of two changes from one revision, only one is made', async () => {
    const { id, revision } = await serve.api.declare({ name: 'GET /contested' })
    const results = await Promise.all(
      [0.1, 0.2].map((ratio) => serve.api.call('PATCH', `/apis/${id}`, { ratio }, { 'if-match': revision })),
    )
    expect(results.map(({ status }) => status).sort()).toEqual([200, 412])
  })

  it('settings export as a config file', async () => {
    const declared = {
      name: 'GET /exported/:id',
      ratio: 0.5,
      window: { from: '09:00', to: '15:30', zone: 'Asia/Seoul' },
    }
    await serve.api.declare(declared)
    const file = join(scratchFolder(), 'exported.yaml')
    writeFileSync(file, await serve.api.download('/settings/export'))
    expect(readConfig(file)).toMatchObject({
      defaults: { maxPerSecond: 100_000 },
      apis: expect.arrayContaining([declared]),
    })
  })
})

describe('readiness', () => {
  it('comes of varied successes, and not of refusals or polls', async () => {
    await serve.api.call('PUT', '/settings/criteria', { maxMismatchRate: 0.01 })
    await serve.api.declare({ name: 'GET /locked/:id' })
    const pathsOf = {
      'GET /varied/:id': (n) => `/varied/${n}`,
      'GET /locked/:id': (n) => `/locked/${n}`,
      'GET /poll': (n) => `/poll?_=${n}`,
    }
    const states = []
    for (const [name, pathOf] of Object.entries(pathsOf)) {
      await send(300, pathOf)
      expect(await serve.api.settled(name, 300)).toEqual({ match: 300 })
      states.push((await serve.api.api(name)).readiness.state)
    }
    expect(states).toEqual(['ready', 'unproven', 'unproven'])
    expect(Math.abs((await serve.api.api('GET /varied/:id')).standing.distinct - 300)).toBeLessThan(20)
  })

  it('is summed up in the overview, with verdicts over time', async () => {
    const { states, totals, apis } = await serve.api.get('/overview?state=ready')
    expect(states).toMatchObject({ ready: 1, unproven: 2 })
    expect(totals.steps.reduce((sum, { match = 0 }) => sum + match, 0)).toBe(900)
    expect(apis).toMatchObject([{ name: 'GET /varied/:id', timeline: { counts: { match: 300 } } }])
    expect(apis[0].timeline.latencyMs.candidate.p50).toBeGreaterThan(0)
  })

  it('starts again when a rule is taken away', async () => {
    const state = async (rules: object[]) => (await serve.api.change('GET /varied/:id', { rules })).readiness.state
    expect(await state([{ at: '$.body.id', as: 'uuid' }])).toBe('ready')
    expect(await state([])).toBe('untested')
  })
})

describe('triage', () => {
  const finding = async () => (await serve.api.findings('GET /fees/:id'))[0]

  it('a cause says by how much, when, and since which build', async () => {
    await send(20, (n) => `/fx/${n}`)
    await serve.api.settled('GET /fx/:id', 20)
    build = 'two'
    await send(100, (n) => `/fx/${n}`)
    await serve.api.settled('GET /fx/:id', 120)
    const [cause] = (await serve.api.get('/causes')).causes
    expect(cause.patterns.map(({ text }) => text)).toEqual([
      'always 1 lower',
      'only when currency=USD',
      'since build two',
    ])
    expect((await serve.api.api('GET /fx/:id')).standing).toMatchObject({ build: 'two', match: 90, mismatch: 10 })
  })

  it('running again asks the candidate alone, and a fixed finding reopens if it recurs', async () => {
    await send(1, () => '/fees/7')
    await serve.api.settled('GET /fees/:id', 1)
    const { id, examples } = await finding()
    const again = async () => (await serve.api.post(`/findings/${id}/examples/${examples[0].id}/run`, {})).result
    expect(await again()).toBe('recurs')
    feeOffset = 0
    expect(await again()).toBe('gone')
    expect(legacy.asked('/fees')).toHaveLength(1)

    expect(await serve.api.post(`/findings/${id}/triage`, { state: 'fixed' })).toMatchObject({ state: 'fixed' })
    expect((await serve.api.api('GET /fees/:id')).standing.mismatch).toBe(0)
    feeOffset = -1
    await send(1, () => '/fees/8')
    await expect.poll(finding).toMatchObject({ state: 'open', triage: { state: 'fixed', by: 'admin' } })
  })

  it('a preview shows what a rule would break and a waiver explain, and a waiver is never a match', async () => {
    const { id } = await finding()
    const preview = async (decision: object) => (await serve.api.post(`/findings/${id}/preview`, decision)).examples[0]
    expect(await preview({ state: 'ruled', rule: { at: '$.body.fee', as: 'uuid' } })).toMatchObject({
      explained: [],
      broken: ['$.body.fee'],
    })
    const waiver = { state: 'waived', reason: 'Rounded down by agreement', tolerance: 1 }
    expect(await preview(waiver)).toMatchObject({ explained: ['$.body.fee'], remaining: [] })
    await serve.api.post(`/findings/${id}/triage`, waiver)
    await send(1, () => '/fees/9')
    expect(await serve.api.settled('GET /fees/:id', 3)).toEqual({ mismatch: 2, waived: 1 })
    expect((await serve.api.api('GET /fees/:id')).settings.waivers).toMatchObject([{ at: '$.body.fee', by: 'admin' }])
  })

  it('a declared template takes over the discovered APIs that it replaces, unless they have settings', async () => {
    const paths = ['first-post', 'second-post', 'feed', 'first-post/comments'].map((rest) => `/notes/${rest}`)
    await send(paths.length, (n) => paths[n])
    for (const path of paths) await serve.api.settled(`GET ${path}`, 1)
    await serve.api.call('PATCH', `/apis/${(await serve.api.api('GET /notes/feed')).id}`, { ratio: 0.5 })
    await serve.api.post('/apis', { name: 'GET /notes/:slug' })
    await serve.api.settled('GET /notes/:slug', 2)
    const left = await Promise.all(paths.map(async (path) => (await serve.api.api(`GET ${path}`)) !== undefined))
    expect(left).toEqual([false, false, true, true])
  })

  it('a corrected template takes over the counts and findings of the APIs that fit it', async () => {
    await send(2, (n) => ['/regions/north', '/regions/south'][n])
    for (const name of ['north', 'south']) await serve.api.settled(`GET /regions/${name}`, 1)
    const { id } = await serve.api.api('GET /regions/north')
    const schedule = await serve.api.post('/schedules', { name: 'Yearly', cron: '0 0 1 1 *' })
    expect((await serve.api.call('PUT', `/apis/${id}/template`, { name: 'GET /regions/:name' })).status).toBe(200)
    await send(1, () => '/regions/east')
    expect(await serve.api.settled('GET /regions/:name', 3)).toEqual({ mismatch: 3 })
    expect(await serve.api.findings('GET /regions/:name')).toMatchObject([{ count: 3, examples: { length: 3 } }])
    expect(await serve.api.api('GET /regions/south')).toBeUndefined()
    expect((await serve.api.post('/reports', { scheduleId: schedule.id })).summary).toMatchObject({
      compared: 1,
      new: 0,
      continuing: 1,
    })
  })
})
