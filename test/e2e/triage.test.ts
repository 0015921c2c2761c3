import { afterAll, beforeAll, expect, it } from 'vitest'
import { type Serve, startServe } from '../harness/serve.js'
import { inParallel, type System, startSystem } from '../harness/system.js'

let systems: System[]
let serve: Serve
/** A user name with no digit in it. */
const userOf = (n: number) => `kim${String(n).replace(/\d/g, (digit) => 'abcdefghij'[digit])}`

const ANSWERS = {
  items: (isCandidate, query) => ({
    items: [1, 2, 3].slice(isCandidate ? 1 : 0).map((id) => ({ id, fee: isCandidate && query.has('wrong') ? 0 : id })),
  }),
  map: (isCandidate, query) => ({
    page: 1,
    balances: { [userOf(Number(query.get('n')))]: { total: isCandidate ? 0 : 1 } },
  }),
  record: (isCandidate, query) => ({
    name: 'x',
    ...Object.fromEntries(
      Array.from({ length: 15 }, (_, n) => [userOf(n), isCandidate && query.get('n') === `${n}` ? 1 : 0]),
    ),
  }),
  coded: (isCandidate) => ({ ref: isCandidate ? 'null' : 'O-1' }),
}

beforeAll(async () => {
  systems = await Promise.all(
    [false, true].map((isCandidate) =>
      startSystem(({ url }, res) => {
        const { pathname, searchParams: query } = new URL(url, 'http://system')
        if (isCandidate) res.statusCode = Number(query.get('status') ?? 200)
        return ANSWERS[pathname.slice(1)]?.(isCandidate, query) ?? {}
      }),
    ),
  )
  const rules = [{ at: '$..ref', as: 'pattern', pattern: 'O-\\d+' }]
  const config = { defaults: { maxPerSecond: 100_000 }, rules }
  serve = await startServe({ legacy: systems[0].url, candidate: systems[1].url, config })
})
afterAll(() => {
  for (const system of systems) system.close()
})

const send = async (path: string) => (await fetch(serve.proxy + path)).text()
const waive = (finding, terms = {}) =>
  serve.api.call('POST', `/findings/${finding.id}/triage`, { state: 'waived', reason: 'On purpose', ...terms })
/** Sends a request until the settings in force give it `verdict`. */
const ends = (path: string, verdict: string) =>
  expect
    .poll(async () => {
      await send(path)
      return (await serve.api.api(`GET ${path.split('?')[0]}`)).counts[verdict]
    })
    .toBeGreaterThan(0)

it('waiving a missing item leaves the values of the other items compared', async () => {
  await send('/items')
  await serve.api.settled('GET /items', 1)
  expect((await waive((await serve.api.findings('GET /items'))[0])).status).toBe(200)
  expect((await serve.api.api('GET /items')).settings.waivers).toMatchObject([
    { at: '$.body.items[*]', kind: 'missing' },
  ])
  await ends('/items', 'waived')
  await send('/items?wrong')
  await expect
    .poll(() => serve.api.findings('GET /items'))
    .toMatchObject([{ state: 'open', place: '$.body.items[*].fee' }, { state: 'waived' }])
})

it('waiving 200 against 201 leaves a later 500 a mismatch', async () => {
  await send('/made?status=201')
  await serve.api.settled('GET /made', 1)
  const [finding] = await serve.api.findings('GET /made')
  await waive(finding)
  await ends('/made?status=201', 'waived')
  await expect
    .poll(async () => {
      await send('/made?status=500')
      return (await serve.api.findings('GET /made'))[0].state
    })
    .toBe('open')

  const refused = await waive(finding)
  expect(refused.status).toBe(400)
  expect(JSON.stringify(refused.body)).toContain('200 against 500')
  expect((await waive(finding, { statuses: { legacy: 200, candidate: 202 } })).status).toBe(200)
  const { waivers } = (await serve.api.api('GET /made')).settings
  expect(waivers.map(({ statuses }) => statuses.candidate)).toEqual([201, 202])
})

it('a finding names the rule that was broken', async () => {
  await send('/coded')
  await serve.api.settled('GET /coded', 1)
  expect(await serve.api.findings('GET /coded')).toMatchObject([
    { kind: 'shape', place: '$.body.ref', rule: { at: '$..ref', as: 'pattern', pattern: 'O-\\d+' } },
  ])
})

it('one bug in a map keyed by user name is one finding, with a few examples', async () => {
  for (let n = 0; n < 5; n++) await send(`/map?n=${n}`)
  await serve.api.settled('GET /map', 5)
  await inParallel(115, 2, (n) => send(`/map?n=${n + 5}`))
  expect(await serve.api.settled('GET /map', 120)).toEqual({ mismatch: 120 })
  const findings = await serve.api.findings('GET /map')
  expect(findings).toMatchObject([{ place: '$.body.balances.*.total' }])
  expect(findings[0].count).toBeGreaterThan(110)
  expect(findings[0].examples).toHaveLength(5)
  const example = await serve.api.get(`/findings/${findings[0].id}/examples/${findings[0].examples[0].id}`)
  expect(example.differences).toMatchObject([
    { place: '$.body.balances.*.total', at: expect.stringMatching(/\.kim\w+\.total$/) },
  ])
})

it("fifteen bugs in a record's fields stay fifteen findings", async () => {
  for (let n = 0; n < 15; n++) {
    await send(`/record?n=${n}`)
    await new Promise((resolve) => setTimeout(resolve, 2))
  }
  await serve.api.settled('GET /record', 15)
  expect(await serve.api.findings('GET /record')).toHaveLength(15)
})
