import { randomBytes, randomUUID } from 'node:crypto'
import { gzipSync } from 'node:zlib'
import { describe, expect, it } from 'vitest'
import { assessOutcomes } from '../../../test/harness/evidence.js'
import { answerOf, readVerifier, verifierContext } from '../../../test/harness/verifier.js'
import { weighAgreement } from './agreement.js'

const PROFILE = { name: 'Ledger', limits: [1, 2, 3, 50, 100] }
const post = { name: 'POST /*', mode: 'read' }
const rule = (at: string, as: string, more = {}) => ({ rules: [{ at, as, ...more }] })
const secondOf = (n: number) => new Date(1_800_000_000_000 + 1000 * n).toISOString()

/** Each side makes its answer anew, unless the read has one for both. */
async function assessReads(settings: object, readOf: (n: number) => object) {
  const verify = readVerifier(settings)
  const outcomes = []
  for (let n = 0; n < 3050; n++) {
    const { answer, ...read } = readOf(n)
    outcomes.push(...(await verify(answer ? { ...read, legacy: answer(), candidate: answer() } : read)))
  }
  expect(outcomes.filter(({ verdict }) => verdict !== 'match')).toEqual([])
  return assessOutcomes(outcomes).readiness
}

function echoing(read: (id: string) => object) {
  return () => read(randomUUID())
}

describe('3,050 matches prove nothing', () => {
  it.each([
    ['of GraphQL errors', post, (n) => ({ body: `{a${n}}`, legacy: answerOf({ errors: [{ n }], data: null }) })],
    ['of one refusal', {}, (n) => ({ url: `/a/${n}`, legacy: answerOf({ code: 'E401' }) })],
    ['of one request with fresh ids', {}, (n) => ({ url: `/a?requestId=${n}`, legacy: answerOf({ n }) })],
    ['of one request with a cache buster', {}, (n) => ({ url: `/a?x=1&_=${n}`, legacy: answerOf({ n }) })],
    ['if the answer echoes a counter', {}, (n) => ({ url: `/a?seq=${n}`, legacy: answerOf({ ...PROFILE, seq: n }) })],
    [
      'if the answer echoes an id under another name',
      {},
      echoing((id) => ({ url: `/a?rid=${id}`, legacy: answerOf({ ...PROFILE, message: `For ${id}` }) })),
    ],
    [
      'if a refusal echoes a header',
      {},
      echoing((id) => ({ url: `/a/${id.slice(0, 7)}`, headers: ['X-Request-ID', id], legacy: answerOf({ ref: id }) })),
    ],
    [
      'if XML echoes an id in the body',
      post,
      echoing((id) => ({ body: `<Id>urn:uuid:${id}</Id>`, legacy: answerOf(`<To>urn:uuid:${id}</To><Code>9</Code>`) })),
    ],
    [
      "if only JSON-RPC's id varies",
      post,
      (id) => ({ body: JSON.stringify({ jsonrpc: '2.0', id }), legacy: answerOf({ jsonrpc: '2.0', id, result: 1 }) }),
    ],
    [
      'if a rule frees what varies',
      rule('$.body.*', 'uuid'),
      (n) => ({ url: `/a?k=${n}`, answer: () => answerOf({ ...PROFILE, ref: randomUUID() }) }),
    ],
    [
      'if both sides stamp the same second',
      rule('$.body.*', 'timestamp'),
      (n) => ({ url: `/a?k=${n}`, legacy: answerOf({ ...PROFILE, asOf: secondOf(n) }) }),
    ],
    [
      'if both sides count in step under a rule',
      rule('$.body.ref', 'pattern', { pattern: 'R\\d+' }),
      (n) => ({ url: `/a?k=${n}`, legacy: answerOf({ ...PROFILE, ref: `R${n}` }) }),
    ],
    [
      'if only the order varies',
      rule('$.body', 'unordered'),
      (n) => ({ url: `/a/${n}`, legacy: answerOf([...Array(200).keys()].map((item) => (item + n) % 200)) }),
    ],
    [
      'if a large answer echoes an id',
      {},
      echoing((id) => ({ url: `/a?rid=${id}`, legacy: answerOf(id + ' '.repeat(40_000)) })),
    ],
  ])('%s', async (_, settings, readOf) => {
    expect((await assessReads(settings, readOf)).state).toBe('unproven')
  })
})

describe('3,050 matches make an API ready', () => {
  it.each([
    ['of records', {}, (n) => ({ url: `/a/${n}`, legacy: answerOf({ id: n }) })],
    ['of quotes', {}, (n) => ({ url: `/a?count=${n}`, legacy: answerOf({ count: n, amount: 7 * n }) })],
    ['of 150 accounts', {}, (n) => ({ url: `/a/${n % 150}`, legacy: answerOf({ name: `고객${n % 150}` }) })],
    [
      'with an id that a rule frees',
      rule('$.body.ref', 'uuid'),
      (n) => ({ url: `/a/${n}`, answer: () => answerOf({ ref: randomUUID(), balance: n }) }),
    ],
    [
      'of compressed pages',
      {},
      (n) => ({ url: `/a/${n}`, legacy: answerOf(gzipSync(`<p>${n}</p>`), 200, ['content-encoding', 'gzip']) }),
    ],
    ['of large files', {}, (n) => ({ url: `/a/${n}`, legacy: answerOf(Buffer.alloc(40_000 + n)) })],
    [
      'of redirects that are declared successes',
      { success: { status: 302 } },
      (n) => ({ url: `/a/${n}`, legacy: answerOf('', 302, ['location', `/to/${3 * n}`]) }),
    ],
  ])('%s', async (_, settings, readOf) => {
    expect((await assessReads(settings, readOf)).state).toBe('ready')
  })
})

it('under heavy traffic, a sample of the answers still tells one refusal from many records', async () => {
  const verify = readVerifier()
  const outcomes = []
  for (let n = 0; n < 10_000; n++) {
    const isRecord = n % 50 === 0 || n >= 6800
    outcomes.push(...(await verify({ url: `/a/${n}`, legacy: answerOf(isRecord ? { n } : { code: 'E401' }) })))
  }
  const stateOf = (from: number, to: number) => assessOutcomes(outcomes.slice(from, to)).readiness.state
  expect([stateOf(0, 6800), stateOf(6800, 10_000)]).toEqual(['unproven', 'ready'])
})

describe.each([
  ['204', answerOf('', 204)],
  ['{"ok":true}', answerOf({ ok: true })],
  ['the same redirect', answerOf('', 302, ['location', '/orders'])],
])('writes that all answer %s', (_, answer) => {
  async function stateOf(amountOf: (n: number) => string) {
    const context = verifierContext({ name: 'POST /orders', mode: 'write' })
    const outcomes = []
    for (let n = 0; n < 3050; n++) {
      const amount = amountOf(n)
      const body = Buffer.from(`amount=${amount}&csrf=${randomBytes(8).toString('hex')}`)
      const row = (id: number) => [{ table: 'orders', key: {}, after: { id: `${id}`, amount, made: secondOf(n) } }]
      const pair = {
        legacy: answer,
        candidate: answer,
        context: { request: { method: 'POST', url: '/orders', headers: [], body }, at: 0 },
        rows: { legacy: row(2 * n + 1), candidate: row(2 * n), partlySeen: [] },
      }
      outcomes.push({ at: 0, count: 1, verdict: 'match', ...(await weighAgreement(context, context.api, pair)) })
    }
    return assessOutcomes(outcomes).readiness.state
  }

  it('are ready if their rows vary in more than ids and times', async () => {
    expect([await stateOf((n) => `${10_000_000 + n}`), await stateOf(() => '5')]).toEqual(['ready', 'unproven'])
  })
})
