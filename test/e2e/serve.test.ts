import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { request } from 'undici'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { parse } from 'yaml'
import { total } from '../harness/admin-client.js'
import { metric } from '../harness/cluster.js'
import { run, scratchFolder } from '../harness/command.js'
import { type Serve, startServe, writeConfig } from '../harness/serve.js'
import { type Handler, inParallel, type System, sendRaw, startSystem } from '../harness/system.js'

let legacy: System
let candidate: System
let serve: Serve
const recording = join(scratchFolder(), 'traffic.jsonl')
const scripts = new Map<string, [Handler, Handler]>()
const play =
  (side: 0 | 1): Handler =>
  (seen, res) =>
    (scripts.get(/\w+/.exec(seen.url.replace('/v2', ''))?.[0] ?? '')?.[side] ?? (() => ({})))(seen, res)
/** Says how each system answers under `/name`. */
const script = (name: string, onLegacy: Handler, onCandidate = onLegacy) => scripts.set(name, [onLegacy, onCandidate])
const inTurn =
  (...answers: unknown[]) =>
  () =>
    answers.length > 1 ? answers.shift() : answers[0]
const call = async (path: string, options = {}) => (await request(serve.proxy + path, options)).body.text()

beforeAll(async () => {
  legacy = await startSystem(play(0))
  candidate = await startSystem(play(1))
  const env = { CANDIDATE_TOKEN: 'Bearer for-the-candidate' }
  serve = await startServe({
    legacy: legacy.url,
    candidate: candidate.url,
    config: {},
    flags: ['--timeout', '2s', '--record', recording],
    env,
  })
})
afterAll(() => {
  legacy.close()
  candidate.close()
})

describe('a read', () => {
  it('is discovered, replayed and matched through another encoding', async () => {
    const gzipped: Handler = (_, res) =>
      res
        .writeHead(200, { 'content-type': 'application/json', 'content-encoding': 'gzip' })
        .end(gzipSync('{"a":1.0,"b":2}'))
    script('same', gzipped, () => ({ b: 2, a: 1 }))
    await inParallel(20, 4, (n) => call(`/same/${n}`))
    expect(await serve.api.settled('GET /same/:id', 20)).toEqual({ match: 20 })
    expect((await serve.api.api('GET /same/:id')).latencyMs.candidate.p50).toBeGreaterThan(0)
  })

  it('that differs becomes one finding, with a few examples that can be traced', async () => {
    script(
      'fees',
      () => ({ fee: 10 }),
      (_, res) => {
        res.setHeader('x-build', '4f2a')
        return { fee: 9 }
      },
    )
    const traceparent = '00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01'
    await inParallel(30, 4, (n) => call(`/fees/${n}`, { headers: { traceparent } }))
    expect(await serve.api.settled('GET /fees/:id', 30)).toEqual({ mismatch: 30 })
    const findings = await serve.api.findings('GET /fees/:id')
    expect(findings).toMatchObject([{ kind: 'value', place: '$.body.fee', count: 30, lastBuild: '4f2a' }])
    const { examples } = await serve.api.get(`/findings/${findings[0].id}`)
    expect(examples).toHaveLength(5)
    expect(examples[0]).toMatchObject({
      traceId: '4bf92f3577b34da6a3ce929d0e0e4736',
      delayMs: expect.any(Number),
      legacy: { body: '{"fee":10}' },
      differences: [{ legacy: '10', candidate: '9' }],
    })
  })

  it('can be replayed from an export of its finding, or from what the gateway recorded', async () => {
    const card = (fee: number) => () => ({ card: '4111111111111111', fee })
    script('exported', card(10), card(9))
    await call('/exported')
    await serve.api.settled('GET /exported', 1)
    const exported = join(scratchFolder(), 'finding.jsonl')
    writeFileSync(
      exported,
      await serve.api.download(`/findings/${(await serve.api.findings('GET /exported'))[0].id}/export`),
    )
    await expect.poll(() => readFileSync(recording, 'utf8')).toContain('/exported')
    const replayed = async (file: string) => {
      expect(readFileSync(file, 'utf8')).not.toContain('4111111111111111')
      const { stdout } = await run(['replay', file, '--candidate', candidate.url, '--json'])
      return JSON.parse(stdout).apis.find(({ name }) => name === 'GET /exported').counts
    }
    expect(await replayed(exported)).toMatchObject({ mismatch: 1 })
    script('exported', card(10))
    expect([await replayed(exported), await replayed(recording)]).toMatchObject([{ match: 1 }, { match: 1 }])
  })

  it('is recorded whatever characters it holds', async () => {
    script(
      'odd',
      () => ({ 'a\u0000\ud800': '\u0000\ud800' }),
      () => ({ 'a\u0000\ud800': '\udfff' }),
    )
    await call('/odd?q=%00')
    expect(await serve.api.settled('GET /odd', 1)).toEqual({ mismatch: 1 })
  })

  it("reaches the candidate byte for byte, under the candidate's own Host, with a mark", async () => {
    await serve.api.declare({ name: 'GET /exact/*' })
    const head = 'GET /exact/a%2Fb//c?x=%20&x=2 HTTP/1.1\r\nHost: bank.example\r\nX-A: 1\r\nX-A: 2\r\nConnection: close'
    await sendRaw(serve.proxy, `${head}\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n\x00\xff\r\n0\r\n\r\n`)
    expect(await serve.api.settled('GET /exact/*', 1)).toEqual({ match: 1 })
    const headers = { host: new URL(candidate.url).host, 'x-a': '1, 2', 'x-understudy-replay': expect.any(String) }
    expect(candidate.asked('/exact')).toMatchObject([
      { url: '/exact/a%2Fb//c?x=%20&x=2', headers, body: Buffer.of(0, 255) },
    ])
  })

  it('can be given another prefix, its own credentials and the Host it came with', async () => {
    const headers = { authorization: { env: 'CANDIDATE_TOKEN' }, cookie: null }
    await serve.api.declare({
      name: 'GET /v1/moved',
      candidate: { stripPrefix: '/v1', addPrefix: '/v2', keepHost: true, headers },
    })
    await call('/v1/moved?a=1', { headers: { host: 'bank.example', authorization: 'Bearer old', cookie: 'a=1' } })
    expect(await serve.api.settled('GET /v1/moved', 1)).toEqual({ match: 1 })
    const [replay] = candidate.asked('/v2/moved?a=1')
    expect(replay.headers).toMatchObject({ host: 'bank.example', authorization: 'Bearer for-the-candidate' })
    expect(replay.headers.cookie).toBeUndefined()

    await serve.api.change('GET /v1/moved', { candidate: { headers: { authorization: { env: 'CANDIDATE_UNSET' } } } })
    await call('/v1/moved')
    expect(await serve.api.settled('GET /v1/moved', 2)).toEqual({ match: 1, error: 1, 'no-credentials': 1 })
  })

  it('is an error if the candidate drips past the timeout', async () => {
    script(
      'drip',
      () => ({}),
      (_, res) => {
        const drip = setInterval(() => res.write('.'), 100)
        res.on('close', () => clearInterval(drip))
      },
    )
    await call('/drip')
    expect(await serve.api.settled('GET /drip', 1)).toEqual({ error: 1, timeout: 1 })
  })

  it('spares a candidate that keeps failing, until it recovers', async () => {
    script(
      'failing',
      () => ({}),
      (_, res) => void res.destroy(),
    )
    await inParallel(10, 1, () => call('/failing'))
    expect(await serve.api.settled('GET /failing', 10)).toEqual({ error: 10, unreachable: 10 })
    await inParallel(100, 4, () => call('/failing'))
    expect((await serve.api.settled('GET /failing', 110)).backoff).toBeGreaterThan(80)
    script('failing', () => ({}))
    await expect
      .poll(async () => (await call('/failing')) && (await serve.api.api('GET /failing')).counts.match)
      .toBeGreaterThan(0)
  })
})

describe('with retry on, a mismatch', () => {
  async function retried(name: string, onLegacy: Handler, onCandidate: Handler, expected: object, attempts = 1) {
    script(name, onLegacy, onCandidate)
    await serve.api.declare({ name: `GET /${name}`, retry: { attempts, delayMs: 10 } })
    await call(`/${name}`)
    await expect.poll(() => legacy.asked(`/${name}`).length).toBeGreaterThan(1)
    await expect.poll(() => serve.api.settled(`GET /${name}`, 1)).toEqual(expected)
    return serve.api.findings(`GET /${name}`)
  }

  it('stands if legacy is unchanged and the candidate still differs', async () => {
    expect(await retried('steady', inTurn({ a: 1 }), inTurn({ a: 2 }), { mismatch: 1 }, 3)).toMatchObject([
      { count: 1, intermittent: 0 },
    ])
  })

  it('is intermittent if legacy is unchanged and the candidate now agrees', async () => {
    const findings = await retried('flaky', inTurn({ a: 1 }), inTurn({ a: 2 }, { a: 1 }), {
      mismatch: 1,
      intermittent: 1,
    })
    expect(findings).toMatchObject([{ count: 1, intermittent: 1, examples: [{ intermittent: true }] }])
  })

  it('becomes a match if the data moved and the fresh pair agrees', async () => {
    expect(
      await retried('moving', inTurn({ a: 1 }, { a: 2 }), inTurn({ a: 2 }), { match: 1, 'after-retry': 1 }),
    ).toEqual([])
  })

  it("is inconclusive if legacy's status changed", async () => {
    const expired: Handler = (_, res) => res.writeHead(401).end()
    const once = (first: object): Handler => {
      const next = inTurn(() => first, expired)
      return (seen, res) => (next() as Handler)(seen, res)
    }
    await retried('expiring', once({ a: 1 }), once({ a: 2 }), { inconclusive: 1, 'legacy-status-changed': 1 })
  })

  it('is inconclusive where legacy differs from itself, with a rule suggested and not applied', async () => {
    const noisy = () => ({ id: crypto.randomUUID() })
    const findings = await retried('noisy', noisy, noisy, { inconclusive: 1, noise: 1 }, 2)
    expect(findings).toMatchObject([{ noise: true, suggestion: { at: '$.body.id', as: 'uuid' } }])
    expect(legacy.asked('/noisy')).toHaveLength(3)
    expect((await serve.api.api('GET /noisy')).settings.rules).toEqual([])
  })

  it('stands if a steady difference lies beside the noise', async () => {
    const answer = (fee: number) => () => ({ id: crypto.randomUUID(), fee })
    await retried('beside', answer(1), answer(2), { mismatch: 1 })
    await expect
      .poll(() => serve.api.findings('GET /beside'))
      .toMatchObject([
        { place: '$.body.fee', noise: false, count: 1 },
        { place: '$.body.id', noise: true },
      ])
  })
})

describe('settings', () => {
  it('changed through the admin API hold for the next request', async () => {
    await serve.api.declare({ name: 'GET /controlled' })
    const hour = (offset: number) => `${(new Date().getUTCHours() + offset) % 24}:00`
    const steps = [
      { mode: 'off' },
      { mode: 'read', ratio: 0 },
      { ratio: 1, window: { from: hour(2), to: hour(3), zone: 'UTC' } },
      { window: null, maxPerSecond: 0.001 },
    ]
    for (const step of steps) {
      expect(await serve.api.change('GET /controlled', step)).toMatchObject({ settings: step, broadcast: true })
      await inParallel(3, 1, () => call('/controlled'))
    }
    expect(await serve.api.settled('GET /controlled', 12)).toEqual({
      match: 1,
      skipped: 11,
      off: 3,
      ratio: 3,
      window: 3,
      rate: 2,
    })
  })

  it('have a switch for each API, which is audited and exported, and leaves its mode', async () => {
    const name = 'POST /switched'
    await serve.api.declare({ name, mode: 'read' })
    const ask = () => fetch(`${serve.proxy}/switched`, { method: 'POST' })
    const off = { mode: 'read', verify: false, ratio: 1 }
    expect(await serve.api.change(name, { verify: false })).toMatchObject({ settings: off, stage: 'legacy' })
    await ask()
    expect(await serve.api.settled(name, 1)).toEqual({ skipped: 1, off: 1 })
    expect((await serve.api.get('/overview?search=switched')).apis).toMatchObject([{ ...off, stage: 'legacy' }])
    expect((await serve.api.get('/audit')).entries[0]).toMatchObject({ target: name, after: { verify: false } })
    expect(parse(await serve.api.download('/settings/export')).apis).toContainEqual({
      name,
      mode: 'read',
      verify: false,
    })
    await serve.api.change(name, { verify: true })
    await ask()
    expect(await serve.api.settled(name, 2)).toMatchObject({ match: 1 })
  })

  it('have one switch that stops everything', async () => {
    await serve.api.declare({ name: 'GET /stopped' })
    await serve.api.changeGlobal({ paused: true })
    expect(await call('/stopped')).toBe('{}')
    expect(await serve.api.settled('GET /stopped', 1)).toEqual({ skipped: 1, paused: 1 })
    await serve.api.changeGlobal({ paused: false })
    expect(candidate.asked('/stopped')).toEqual([])
  })

  it('follow the config file, and stay as they were when it has a mistake', async () => {
    script(
      'filed',
      () => ({ memo: 'a' }),
      () => ({}),
    )
    writeConfig(
      { apis: [{ name: 'GET /filed', waivers: [{ at: '$.body.memo', reason: 'Retired', by: 'ledger-team' }] }] },
      serve.configFile,
    )
    await expect.poll(() => serve.api.api('GET /filed')).toMatchObject({ source: 'file' })
    writeFileSync(serve.configFile, 'apis:\n  - name: GET /filed\n    ratio: 2\n')
    await serve.printed(/understudy.json:3: apis\[0\].ratio must be a share from 0 to 1/)
    writeConfig({ build: { name: 'a\0' } }, serve.configFile)
    await serve.printed(/understudy.json: A text holds NUL or half a character. The settings stay as they were/)
    await call('/filed')
    expect(await serve.api.settled('GET /filed', 1)).toEqual({ waived: 1 })
  })
})

describe('the admin API', () => {
  it('refuses every route of its OpenAPI document without the token', async () => {
    const { paths } = await serve.api.get('/openapi.json')
    const routes = Object.entries(paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => [method.toUpperCase(), path]),
    )
    expect(routes).toEqual(
      expect.arrayContaining([
        ['PATCH', '/api/apis/{id}'],
        ['GET', '/api/findings'],
      ]),
    )
    for (const [method, path] of routes) {
      for (const headers of [{}, { authorization: 'Bearer not-the-token-of-this-server' }]) {
        expect((await fetch(serve.admin + path, { method, headers })).status, `${method} ${path}`).toBe(401)
      }
    }
  })

  it('names a bad setting and changes nothing', async () => {
    const { id } = await serve.api.declare({ name: 'GET /guarded' })
    const { status, body } = await serve.api.call('PATCH', `/apis/${id}`, {
      ratio: 0.5,
      window: { from: '9:00', to: '10:00' },
    })
    expect([status, body.error]).toEqual([400, 'window.zone is required'])
    expect((await serve.api.get(`/apis/${id}`)).settings.ratio).toBe(1)
    expect((await serve.api.call('PATCH', '/apis/0123456789abcdef', {})).status).toBe(404)
    expect((await serve.api.call('POST', '/apis', { name: 'GET /guarded' })).status).toBe(409)
  })

  it('gives health, readiness and metrics without a token', async () => {
    await serve.api.declare({ name: 'GET /measured' })
    await call('/measured')
    await serve.api.settled('GET /measured', 1)
    for (const path of ['/healthz', '/readyz']) expect((await fetch(serve.admin + path)).status).toBe(200)
    expect(await metric(serve.admin, 'understudy_verdicts{api="GET /measured",verdict="match"}')).toBe(1)
    expect(await metric(serve.admin, 'understudy_gateway_requests_total{fate="captured"}')).toBeGreaterThan(0)
  })
})

describe('serve', () => {
  const again = () => startServe({ legacy: legacy.url, candidate: candidate.url, data: serve.data })

  it('refuses a folder that another is using', async () => {
    await expect(again()).rejects.toThrow(/exited with 2:\nunderstudy: .* is in use by another Understudy/)
  })

  it('drains on SIGTERM, and opens again with its books and settings', async () => {
    await inParallel(200, 8, () => call('/drained'))
    expect(await serve.stop()).toBe(0)
    serve = await again()
    expect(total(await serve.api.api('GET /drained'))).toBe(200)
    expect((await serve.api.api('GET /controlled')).settings.maxPerSecond).toBe(0.001)
  })
})
