import { randomUUID } from 'node:crypto'
import { afterAll, beforeAll, expect, it } from 'vitest'
import { parse } from 'yaml'
import { type Serve, startServe } from '../harness/serve.js'
import { inParallel, type System, startSystem } from '../harness/system.js'

// The target is 1% here, which takes 299 comparisons. The verifier's own tests have these cases at full size.
const ENOUGH = 330
const waiver = { at: '$.headers.x-frame-options', by: 'security-team', reason: 'Added on purpose' }

let systems: System[]
let serve: Serve

beforeAll(async () => {
  const side = (isCandidate: boolean) =>
    startSystem(({ url }, res) => {
      const [, kind, n] = url.split(/[/?=]/)
      if (isCandidate && kind === 'crash' && Number(n) >= ENOUGH) return void res.destroy()
      if (isCandidate && kind === 'framed') res.setHeader('x-frame-options', 'DENY')
      if (kind === 'graphql') return { errors: [{ message: `No account ${n}` }], data: null }
      if (kind === 'me') return { name: 'Ledger', asked: url, ref: randomUUID() }
      return { balance: 7 * Number(n), code: kind === 'coded' ? 'E100' : '0000' }
    })
  systems = await Promise.all([side(false), side(true)])
  serve = await startServe({
    legacy: systems[0].url,
    candidate: systems[1].url,
    config: {
      defaults: { maxPerSecond: 100_000 },
      rules: [{ at: '$.body.ref', as: 'uuid' }],
      apis: [
        { name: 'GET /framed/:id', waivers: [waiver] },
        { name: 'GET /coded/:id', success: { at: '$.body.code', equals: '0000' } },
      ],
    },
  })
  await serve.api.call('PUT', '/settings/criteria', { maxMismatchRate: 0.01 })
})
afterAll(() => {
  for (const system of systems) system.close()
})

async function readinessAfter(name: string, pathOf: (n: number) => string, from = 0, to = ENOUGH) {
  await inParallel(to - from, 8, async (n) => (await fetch(serve.proxy + pathOf(from + n))).text())
  await serve.api.settled(name, to)
  return (await serve.api.api(name)).readiness
}

it('an API stops being ready when requests kill the connection, and cannot be cut over', async () => {
  const name = 'GET /crash/:id'
  expect((await readinessAfter(name, (n) => `/crash/${n}`)).state).toBe('ready')
  expect(await readinessAfter(name, (n) => `/crash/${n}`, ENOUGH, ENOUGH + 60)).toMatchObject({
    state: 'unproven',
    statement: expect.stringContaining('counted against readiness: 60 requests'),
  })
  await expect(serve.api.change(name, { cutover: { share: 0.1 } })).rejects.toThrow('is not ready')
})

it('GraphQL errors prove nothing, nor does one request with a fresh id each time', async () => {
  expect((await readinessAfter('GET /graphql/:id', (n) => `/graphql/${n}`)).state).toBe('unproven')
  expect(await readinessAfter('GET /me', () => `/me?call=${randomUUID()}`)).toMatchObject({
    state: 'unproven',
    statement: expect.stringContaining('legacy gave only 1 distinct answer'),
  })
})

it('a waived header on every answer counts, and is named', async () => {
  expect(await readinessAfter('GET /framed/:id', (n) => `/framed/${n}`)).toMatchObject({
    state: 'ready',
    statement: expect.stringContaining('$.headers.x-frame-options (signed by security-team)'),
    waivers: [{ ...waiver, count: ENOUGH }],
  })
})

it('a result code tells success, and is set in the file or through the API, and exported', async () => {
  const name = 'GET /coded/:id'
  expect((await readinessAfter(name, (n) => `/coded/${n}`)).statement).toContain('none on a successful request')
  const success = { status: [200], at: '$.body.code', equals: ['0000', 'E100'] }
  const { countingSince } = await serve.api.change(name, { success })
  await expect.poll(() => Date.now()).toBeGreaterThan(Date.parse(countingSince))
  expect((await readinessAfter(name, (n) => `/coded/${n}`, ENOUGH, 2 * ENOUGH)).state).toBe('ready')
  expect(parse(await serve.api.download('/settings/export')).apis).toContainEqual({ name, success })
})
