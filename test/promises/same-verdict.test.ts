import { createHmac } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeAll, expect, it } from 'vitest'
import { resultsOf } from '../../packages/suite/scenarios/check.js'
import { launch, ROOT, run, scratchFolder } from '../harness/command.js'
import { type Serve, startServe, writeConfig } from '../harness/serve.js'
import { project } from '../suite/project.js'

const SYSTEM = join(ROOT, 'test/harness/canned-system.cjs')
const NOW = Math.floor(Date.now() / 1000)
const uuid = (n: number) => `0000000${n}-0000-4000-8000-00000000000a`
const bodies = (legacy: unknown, candidate: unknown, headers = {}) =>
  [legacy, candidate].map((body) => ({ body, headers }))
const headers = (name: string, ...values: string[]) => values.map((value) => ({ headers: { [name]: value } }))
const as = (at: string, shape: string, more = {}) => ({ rules: [{ at, as: shape, ...more }] })
const waiving = (at: string, more = {}) => ({ waivers: [{ at, reason: 'Agreed', by: 'ledger-team', ...more }] })
const XML = { 'content-type': 'application/xml' }

function jwt(claims: object, key = 'key') {
  const signed = [{ alg: 'HS256' }, claims]
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.')
  return { token: `${signed}.${createHmac('sha256', key).update(signed).digest('base64url')}` }
}

/** By name: both answers, the API's settings, and the verdict with its differences. */
const CASES = {
  value: [bodies({ fee: 1 }, { fee: 2 }), {}, 'mismatch', 'value $.body.fee'],
  build: [headers('x-build', 'b1', 'b2'), {}, 'match'],
  origin: [headers('location', 'http://SELF/next', 'http://SELF/next'), {}, 'match'],
  order: [bodies([1, 2], [2, 1]), as('$.body', 'unordered'), 'match'],
  xml: [bodies('<a><b>1</b></a>', '<a> <b>2</b></a>', XML), {}, 'mismatch', 'value $.body.a.b'],
  binary: [
    ['AP8=', 'AP4='].map((base64) => ({ base64, headers: { 'content-type': 'image/png' } })),
    {},
    'mismatch',
    'bytes $.body',
  ],
  near: [bodies({ fee: 1 }, { fee: 1.01 }), waiving('$.body.fee', { tolerance: 0.05 }), 'waived'],
  far: [bodies({ fee: 1 }, { fee: 2 }), waiving('$.body.fee', { tolerance: 0.05 }), 'mismatch', 'value $.body.fee'],
  time: [
    bodies({ at: '2027-01-01T00:00:00Z' }, { at: '2027-01-01T05:00:00Z' }),
    as('$.body.at', 'timestamp', { within: '5s' }),
    'mismatch',
    'value $.body.at',
  ],
  'masked-value': [
    bodies({ email: 'a@example.com' }, { email: 'b@example.com' }),
    {},
    'mismatch',
    'value $.body.email',
  ],
  'masked-type': [bodies({ pin: 1234 }, { pin: '1234' }), {}, 'mismatch', 'type $.body.pin'],
  'masked-uuid': [bodies({ token: uuid(1) }, { token: uuid(2) }), as('$.body.token', 'uuid'), 'match'],
  'masked-misfit': [
    bodies({ token: uuid(1) }, { token: 'undefined' }),
    as('$.body.token', 'uuid'),
    'mismatch',
    'shape $.body.token',
  ],
  'masked-jwt': [bodies(jwt({ sub: 1, iat: NOW }), jwt({ sub: 1, iat: NOW + 1 })), as('$.body.token', 'jwt'), 'match'],
  'masked-claims': [
    bodies(jwt({ sub: 1, iat: NOW }), jwt({ sub: 2, iat: NOW })),
    as('$.body.token', 'jwt'),
    'mismatch',
    'value $.body.token',
  ],
  'masked-key': [
    bodies(jwt({ sub: 1 }), jwt({ sub: 1 }, 'other')),
    as('$.body.token', 'jwt'),
    'mismatch',
    'value $.body.token',
  ],
}

// The console has only examples of mismatches, so each case comes once more with a header that always differs.
const APIS = Object.entries(CASES).flatMap(([name, [answers, settings, verdict, ...differences]]) => [
  { path: `/${name}`, answers, settings, expected: [verdict, ...differences] },
  {
    path: `/${name}/marked`,
    answers: answers.map((answer, side) => ({ ...answer, headers: { ...answer.headers, 'x-side': `${side}` } })),
    settings,
    expected: ['mismatch', ...[...differences, 'value $.headers.x-side'].sort()],
  },
])
const MARKED = APIS.filter(({ path }) => path.endsWith('/marked'))
const CONFIG = { apis: APIS.map(({ path, settings }) => ({ name: `GET ${path}`, ...settings })) }
const ANSWERS = [0, 1].map((side) => Object.fromEntries(APIS.map(({ path, answers }) => [path, answers[side]])))

const expected = (apis = APIS) => Object.fromEntries(apis.map(({ path, expected }) => [`GET ${path}`, expected]))
const listed = (differences) => [...new Set(differences.map(({ kind, place }) => `${kind} ${place}`))].sort()
const verdicts = (apis) =>
  Object.fromEntries(
    apis.map(({ name, counts, findings }) => [
      name,
      [...Object.keys(counts).filter((verdict) => counts[verdict] > 0), ...listed(findings)],
    ]),
  )

const folder = scratchFolder()
let systems: { legacy: string; candidate: string }

beforeAll(async () => {
  const [legacy, candidate] = await Promise.all(
    ANSWERS.map(async (answers) => {
      const system = launch([writeConfig(answers)], { program: [process.execPath, SYSTEM], env: { PORT: '0' } })
      return (await system.printed(/http\S+/))[0]
    }),
  )
  systems = { legacy, candidate }
})

async function sendAll({ proxy, api }: Serve) {
  for (const { path } of APIS) await (await fetch(proxy + path)).arrayBuffer()
  for (const { path } of APIS) await api.settled(`GET ${path}`, 1)
}

async function replayed(file: string) {
  const { stdout } = await run([
    'replay',
    file,
    '--candidate',
    systems.candidate,
    '--config',
    writeConfig(CONFIG),
    '--json',
  ])
  return verdicts(JSON.parse(stdout).apis)
}

it('live traffic, and its masked recording, get the verdicts', async () => {
  const recording = join(folder, 'masked.jsonl')
  const serve = await startServe({ ...systems, config: CONFIG, flags: ['--record', recording] })
  await sendAll(serve)
  const apis = await Promise.all(
    (await serve.api.apis()).map(async (api) => ({ ...api, findings: await serve.api.findings(api.name) })),
  )
  expect(verdicts(apis)).toEqual(expected())
  await serve.stop()
  expect(await replayed(recording)).toEqual(expected())
})

it('a file of real values gets the same', async () => {
  const lines = APIS.map(async ({ path }) => {
    const answer = await fetch(systems.legacy + path)
    const bodyBase64 = Buffer.from(await answer.arrayBuffer()).toString('base64')
    const response = { status: answer.status, headers: [...answer.headers], bodyBase64 }
    return JSON.stringify({ at: Date.now(), request: { method: 'GET', url: systems.legacy + path }, response })
  })
  writeFileSync(join(folder, 'real.jsonl'), (await Promise.all(lines)).join('\n'))
  expect(await replayed(join(folder, 'real.jsonl'))).toEqual(expected())
})

it('a suite gets the same', async () => {
  const suite = project({
    'suite.yaml': {
      ...CONFIG,
      legacy: { start: `node ${SYSTEM} legacy.json` },
      candidate: { start: `node ${SYSTEM} candidate.json` },
    },
    'legacy.json': ANSWERS[0],
    'candidate.json': ANSWERS[1],
    'scenarios/all.yaml': { steps: APIS.map(({ path }) => ({ request: `GET ${path}` })) },
  })
  expect(await suite.record()).toMatchObject([{ file: 'written' }])
  expect(verdicts(resultsOf(await suite.check()))).toEqual(expected())
})

it("the console's preview of those settings, and Run again under them, find the same differences", async () => {
  const serve = await startServe({ ...systems, config: { apis: CONFIG.apis.map(({ name }) => ({ name })) } })
  await sendAll(serve)
  const previewed = {}
  const runAgain = {}
  for (const { path, settings } of MARKED) {
    const name = `GET ${path}`
    const { at, reason, tolerance } = settings.waivers?.[0] ?? {}
    const findings = await serve.api.findings(name)
    const { id, examples } = findings.find(({ place }) => place === at) ?? findings[0]
    const decision = at
      ? { state: 'waived', reason, tolerance }
      : { state: 'ruled', rule: settings.rules?.[0] ?? { at: '$.body.absent', as: 'uuid' } }
    const [{ remaining, broken, undecided }] = (await serve.api.post(`/findings/${id}/preview`, decision)).examples
    previewed[name] = [...remaining, ...broken, ...undecided].sort()

    await serve.api.change(name, { rules: [], ...settings })
    const { differences } = await serve.api.post(`/findings/${id}/examples/${examples[0].id}/run`, {})
    runAgain[name] = ['mismatch', ...listed(differences)]
  }
  const places = MARKED.map(({ path, expected: [, ...differences] }) => [
    `GET ${path}`,
    differences.map((each) => each.split(' ')[1]).sort(),
  ])
  expect(previewed).toEqual(Object.fromEntries(places))
  expect(runAgain).toEqual(expected(MARKED))

  const { id } = (await serve.api.findings('GET /masked-value'))[0]
  const rule = { at: '$.body.email', as: 'pattern', pattern: '.+@example.com' }
  expect((await serve.api.post(`/findings/${id}/preview`, { state: 'ruled', rule })).examples).toMatchObject([
    { explained: [], undecided: ['$.body.email'], remaining: [], broken: [] },
  ])
})
