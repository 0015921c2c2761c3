import { randomUUID } from 'node:crypto'
import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { judgeWith } from '../../test/harness/judge.js'
import { CONTEXT, json } from '../../test/harness/responses.js'

const T = Date.UTC(2027, 0, 2, 9)
const runs = { candidate: { from: T, to: T + 10 }, legacy: { from: T + 10, to: T + 60 } }
const time = (ms: number) => new Date(T + ms).toISOString().replace('T', ' ').replace('Z', '+00')
const columns = (spec: string) =>
  spec.split(' ').map((each) => {
    const [name, type = 'text', generated] = each.split(':')
    return { name, type, generated }
  })
const tables = [
  { name: 'accounts', key: ['id'], columns: columns('id:int4 balance:numeric touched:timestamptz'), foreignKeys: [] },
  {
    name: 'orders',
    key: ['id'],
    columns: columns('id:int4:sequence fee:numeric ref:uuid:uuid at:timestamptz due:timestamptz:time meta:jsonb'),
    foreignKeys: [],
  },
  {
    name: 'lines',
    key: ['id'],
    columns: columns('id:int4:sequence order_id:int4 item'),
    foreignKeys: [{ columns: ['order_id'], table: 'orders', references: ['id'] }],
  },
  { name: 'carts', key: ['id'], columns: columns('id:uuid owner'), foreignKeys: [] },
  {
    name: 'audit',
    key: [],
    columns: columns('entity_id:int4 order_id:int4 amount:int4 width:int4 note'),
    foreignKeys: [],
  },
  { name: 'billing.sessions', key: ['id'], columns: columns('id:int4:sequence'), foreignKeys: [] },
]

const texts = (row) =>
  row && Object.fromEntries(Object.entries(row).map(([name, value]) => [name, value === null ? null : `${value}`]))
const change = (table: string, before, after) => ({
  table,
  key: table === 'audit' ? {} : { id: `${(before ?? after).id}` },
  before: texts(before),
  after: texts(after),
})
const insert = (table: string, row: object) => change(table, undefined, row)
const account = { id: 1, balance: 100, touched: time(-30) }
const update = (after: object, before = {}) => change('accounts', { ...account, ...before }, { ...account, ...after })

function compared(
  legacy,
  candidate,
  {
    bodies = [{}, {}],
    headers = [[], []],
    url = '/',
    sent = '',
    asked = [],
    partlySeen = [],
    separateDatabases = false,
    ...policy
  } = {},
) {
  const [ours, theirs] = bodies.map((body, side) => ({
    status: 200,
    headers: ['content-type', 'application/json', ...headers[side]],
    body: Buffer.from(JSON.stringify(body)),
  }))
  const request = { method: 'POST', url, headers: asked, body: Buffer.from(sent) }
  const context = { request, at: T, legacyHosts: [], candidateHosts: [] }
  const rows = { legacy, candidate, tables, partlySeen, runs, separateDatabases }
  return judgeWith(policy).compare({ legacy: ours, candidate: theirs, context, rows })
}
function outcome(...args: Parameters<typeof compared>) {
  const { verdict, differences } = compared(...args)
  return verdict === 'mismatch'
    ? differences.map(({ kind, place }) => `${kind} ${place.replace('$.rows.', '')}`)
    : verdict
}

describe('row changes', () => {
  it('are compared in both directions, by table and column', () => {
    expect(outcome([update({ balance: '90.0' })], [update({ balance: 90 })])).toBe('match')
    expect(outcome([update({ balance: 90 })], [update({ balance: 91 })])).toEqual(['value accounts[*].balance'])
    expect(outcome([update({ balance: 90 })], [])).toEqual(['missing accounts[*].balance'])
    expect(outcome([], [insert('audit', { note: 'a' })])).toEqual(['extra audit[*]'])
    expect(outcome([change('accounts', account)], [update({ balance: 0 })])).toEqual(['type accounts[*]'])
    expect(outcome([insert('orders', { id: 2, meta: 'null' })], [insert('orders', { id: 1, meta: null })])).toEqual([
      'null orders[*].meta',
    ])
  })

  it('count equal rows of a table without a key', () => {
    const gone = change('audit', { note: 'a' })
    expect(outcome([gone, gone], [gone, gone])).toBe('match')
    expect(outcome([gone, gone], [gone])).toEqual(['missing audit[*]'])
  })

  it('show when the two sides did not start from the same row', () => {
    expect(compared([update({ balance: 1 }, { balance: 5 })], [update({ balance: 1 })]).write.beforeImagesDiffer).toBe(
      true,
    )
    expect(compared([update({ balance: 1 })], [insert('accounts', account)]).write.beforeImagesDiffer).toBe(true)
    expect(compared([update({ balance: 1 })], [update({ balance: 2 })]).write.beforeImagesDiffer).toBe(false)
  })

  it('of a table that was only partly seen are compared where both sides have them', () => {
    expect(outcome([update({ balance: 1 })], [], { partlySeen: ['accounts'] })).toBe('match')
    expect(outcome([update({ balance: 1 })], [update({ balance: 2 })], { partlySeen: ['accounts'] })).toHaveLength(1)
  })
})

describe('generated ids', () => {
  const order = (id: number, ...items: string[]) => [
    insert('orders', { id, fee: 5, ref: randomUUID() }),
    ...items.map((item, n) => insert('lines', { id: id * 10 + n, order_id: id, item })),
  ]

  it('are paired through foreign keys, even where only the children tell parents apart', () => {
    expect(outcome([...order(3, 'a'), ...order(4, 'b', 'c')], [...order(1, 'c', 'b'), ...order(2, 'a')])).toBe('match')
    expect(outcome([...order(3, 'a'), ...order(4, 'b')], [...order(1, 'a', 'b'), ...order(2)])).toContain(
      'value lines[*].order_id',
    )
  })

  it('are paired where no constraint is declared, but never with an amount', () => {
    const audited = (id: number, amount: number) => [
      ...order(id),
      insert('audit', { entity_id: id, amount, note: `Order ${id}` }),
    ]
    expect(outcome(audited(102, 7), audited(101, 7))).toBe('match')
    expect(outcome(audited(102, 102), audited(101, 101))).toEqual(['value audit[*].amount'])
  })

  it('are paired where the response echoes them', () => {
    const echo = (id: number, total = 1) => ({ id, orderId: `${id}`, number: `O-00${id}`, total })
    const headers = [102, 101].map((id) => ['location', `/orders/${id}`])
    expect(outcome(order(102), order(101), { bodies: [echo(102), echo(101)], headers })).toBe('match')
    expect(outcome(order(102), order(101), { bodies: [{ id: 102 }, { id: 100 }] })).toEqual(['value $.body.id'])
    expect(outcome(order(102), order(101), { bodies: [echo(102, 102), echo(101, 101)] })).toEqual([
      'value $.body.total',
    ])
    const rules = [{ at: '$.body', as: 'unordered', key: 'id' }]
    expect(
      outcome(order(102), order(101), {
        bodies: [
          [{ id: 7 }, echo(102)],
          [echo(101), { id: 7 }],
        ],
        rules,
      }),
    ).toBe('match')
  })

  it('that the application makes are paired if they are random UUIDs under the key id', () => {
    const cart = (id: string) => [insert('carts', { id, owner: 'a' })]
    const [ours, theirs] = [randomUUID(), randomUUID()]
    expect(outcome(cart(ours), cart(theirs), { bodies: [{ id: ours }, { id: theirs }] })).toBe('match')
    expect(outcome(cart(ours), cart(theirs), { sent: `{"id":"${ours}"}` })).toEqual(['value carts[*].id'])
    const fromName = (id: string) => `${id.slice(0, 14)}5${id.slice(15)}`
    expect(outcome(cart(fromName(ours)), cart(fromName(theirs)))).toEqual(['value carts[*].id'])
  })

  it('must name the new row in a response, even under a rule', () => {
    const [ours, theirs, stray] = [randomUUID(), randomUUID(), randomUUID()]
    const rules = [
      { at: '$.body..id', as: 'uuid' },
      { at: '$.body.carts', as: 'unordered' },
    ]
    const answering = (legacy, candidate, policy = {}) =>
      outcome([insert('carts', { id: ours })], [insert('carts', { id: theirs })], {
        bodies: [legacy, candidate],
        rules,
        ...policy,
      })
    expect(answering({ id: ours }, { id: theirs })).toBe('match')
    expect(answering({ id: ours }, { id: stray })).toEqual(['value $.body.id'])
    expect(answering({ carts: [{ id: ours }, { id: stray }] }, { carts: [{ id: stray }, { id: theirs }] })).toBe(
      'match',
    )
    const waivers = [{ at: '$.body.id', reason: 'Unused', by: 'ledger-team' }]
    expect(answering({ id: ours }, { id: stray }, { waivers })).toBe('waived')
  })

  it("are wrong where the candidate gives legacy's, as by adding one to its own", () => {
    const both = (body, more = {}) => outcome(order(102), order(101), { bodies: [body, body], ...more })
    expect(both({ id: 102 })).toEqual(['value $.body.id'])
    expect(both(102)).toEqual(['value $.body'])
    expect(both({ data: [{ id: '102' }] })).toEqual(['value $.body.data[*].id'])
    expect(both({ order_id: 102 })).toEqual(['value $.body.order_id'])
    const location = ['location', '/api/orders/102']
    expect(both({}, { headers: [location, location] })).toEqual(['value $.headers.location'])
    const audited = (id: number) => [...order(id), insert('audit', { order_id: 102 })]
    expect(outcome(audited(102), audited(101))).toEqual(['value audit[*].order_id'])
  })

  it('are not mistaken for an amount or for the id of something older that has the same number', () => {
    const both = (body, more = {}) => outcome(order(102), order(101), { bodies: [body, body], ...more })
    expect(both({ total: 102, accountId: 102 })).toBe('match')
    expect(both({ id: 102 }, { url: '/accounts/102/orders' })).toBe('match')
    expect(both({ products: [{ id: 101 }, { id: 102 }] })).toBe('match')
    const nested = (id: number) => ({ id, account: { id: 102 } })
    expect(outcome(order(102), order(101), { bodies: [nested(102), nested(101)] })).toBe('match')
    const paying = (id: number) => [...order(id), update({ balance: 1 })]
    expect(outcome(paying(1), paying(0), { bodies: [{ id: 1 }, { id: 1 }] })).toBe('match')
  })

  it('do not turn a waived response into a match', () => {
    const waivers = [{ at: '$.body.memo', reason: 'Retired', by: 'ledger-team' }]
    expect(outcome(order(102), order(101), { bodies: [{ id: 102, memo: 'a' }, { id: 101 }], waivers })).toBe('waived')
  })

  it('are not paired if the client gave the value, and the candidate made up another', () => {
    const ref = randomUUID()
    const candidate = [insert('orders', { id: 1, ref: randomUUID() })]
    expect(outcome([insert('orders', { id: 2, ref })], candidate, { sent: `{"ref":"${ref}","n":2}` })).toEqual([
      'value orders[*].ref',
    ])
    expect(outcome([insert('orders', { id: 5000 })], [insert('orders', { id: 1 })], { sent: '{"id":5000}' })).toEqual([
      'value orders[*].id',
    ])
  })

  it('in any order agree, and stop agreeing when one value changes', () => {
    const orders = fc.array(fc.array(fc.constantFrom('a', 'b', 'c'), { minLength: 1, maxLength: 3 }), {
      minLength: 1,
      maxLength: 8,
    })
    const property = fc.property(orders, fc.nat(), (all, pick) => {
      const legacy = all.flatMap((items, n) => order(100 + n, ...items))
      const candidate = () => all.toReversed().flatMap((items, n) => order(1 + n, ...items.toReversed()))
      expect(outcome(legacy, candidate())).toBe('match')
      const wrong = candidate()
      const { after } = wrong[pick % wrong.length]
      Object.assign(after, 'fee' in after ? { fee: '6' } : { item: after.item === 'a' ? 'b' : 'a' })
      expect(compared(legacy, wrong).verdict).toBe('mismatch')
    })
    fc.assert(property, { seed: 1, numRuns: 300 })
  })
})

describe('two times', () => {
  const at = (legacy: string, candidate: string, column = 'at') =>
    outcome([insert('orders', { id: 2, [column]: legacy })], [insert('orders', { id: 1, [column]: candidate })])

  it("are equivalent when each lies within its own side's run", () => {
    expect(at(time(30), time(3))).toBe('match')
    expect(at(time(30), time(-500))).toEqual(['value orders[*].at'])
    expect(at(time(30), time(3 + 9 * 3_600_000))).toEqual(['value orders[*].at'])
    expect(at('2027-01-02 18:00:00.031', '2027-01-02 18:00:00.002')).toBe('match')
    expect(at(`{"at": ${T + 30}}`, `{"at": ${T + 3}}`, 'meta')).toBe('match')
    const bodies = [30, 3].map((ms) => ({ created: new Date(T + ms) }))
    expect(outcome([], [], { bodies })).toBe('match')
  })

  it('may be shifted alike only in a column whose default is a time', () => {
    const day = 86_400_000
    expect(at(time(day + 30), time(day + 3), 'due')).toBe('match')
    expect(at(time(day + 30), time(2 * day + 3), 'due')).toEqual(['value orders[*].due'])
    expect(at(time(day + 30), time(day + 3))).toEqual(['value orders[*].at'])
  })

  it.each([
    ['long before', '2026-05-01T10:00:00Z', '2026-05-01 10:00:00+00', '2026-05-01 10:00:01+00'],
    ['minutes before', '2027-01-02T08:50:00Z', '2027-01-02 08:50:00+00', '2027-01-02 08:49:59+00'],
    ['at the very time', '2027-01-02T09:00:00Z', '2027-01-02 09:00:00+00', '2027-01-02 09:00:01+00'],
    ['in another zone', '2027-01-02T17:50:00+09:00', '2027-01-02 08:50:00+00', '2027-01-02 08:50:01+00'],
    ['in a form', 'due=2027-01-02+08%3A50', '2027-01-02 08:50:00', '2027-01-02 08:50:01'],
    ['as epoch time', String(T - 600_000), '2027-01-02 08:50:00+00', '2027-01-02 08:50:01+00'],
    ['as a date', '2027-01-02', '2027-01-02 00:00:00+00', '2027-01-01 23:59:59+00'],
    ['and one side rounded', '2027-01-02T08:50:00.700Z', '2027-01-02 08:50:01+00', '2027-01-02 08:50:00+00'],
    ['to the millisecond', '2027-01-02T08:50:00.030Z', '2027-01-02 08:50:00.03+00', '2027-01-02 08:50:00.003+00'],
    ['in an earlier request', '', '2026-05-01 10:07:21+00', '2026-05-01 10:07:22+00'],
  ])('must be equal if the client gave the time %s', (_, sent, legacy, candidate) => {
    const rows = [legacy, candidate].map((due, n) => [insert('orders', { id: 2 - n, due })])
    expect(outcome(...rows, { sent })).toEqual(['value orders[*].due'])
  })

  it("may be a second apart by the clock, even if the client's clock agrees with legacy's", () => {
    const rows = ['09:00:00', '08:59:59'].map((due, n) => [insert('orders', { id: 2 - n, due: `2027-01-02 ${due}` })])
    expect(outcome(...rows, { sent: '{"sentAt":"2027-01-02T09:00:00Z"}' })).toBe('match')
  })

  it('do not agree, even under a rule, if the candidate forgot to set its own', () => {
    const rules = [{ at: '$.rows.accounts[*].touched', as: 'timestamp' }]
    expect(outcome([update({ balance: 1, touched: time(30) })], [update({ balance: 1 })], { rules })).toEqual([
      'missing accounts[*].touched',
    ])
  })
})

describe('next to what pairs, these differ:', () => {
  const order = (id, more = {}) => insert('orders', { id, fee: 5, ...more })
  const answering = (ours, theirs, more = {}) =>
    compared([order(2)], [order(1)], { bodies: [ours, theirs], ...more }).verdict
  const dueAt = (column, ours, theirs, sent = '') =>
    compared([order(2, { [column]: ours })], [order(1, { [column]: theirs })], { sent }).verdict

  it.each([
    [{ ids: [2, 1] }, { ids: [1, 2] }],
    [{ list: [{ id: 2, fee: 5 }] }, { list: [{ id: 1, fee: 6 }] }],
    [
      { a: [{ id: 2 }], b: [] },
      { a: [], b: [{ id: 1 }] },
    ],
    [{ a: { id: 2 } }, { b: { id: 1 } }],
    [{ map: { 10: 'x' } }, { map: { 20: 'x' } }],
    [{ ids: [7, 2] }, { ids: [1] }],
    [{ ids: [2] }, { ids: [9, 1] }],
    [{ text: 'order 2-' }, { text: 'order 1-5' }],
    [{ text: 'O-002' }, { text: 'O-1' }],
    [{ text: 'O-2' }, { text: 'O-001' }],
    ...['total', 'idle', 'sorder', 'casino', 'xo', 'xum', 'xey', 'xef', 'xeq', 'xode', 'nobody', 'bodyweight'].map(
      (name) => [{ [name]: 2 }, { [name]: 1 }],
    ),
    [{ total: '$2' }, { total: '$1' }],
    [{ total: '2%' }, { total: '1%' }],
    [{ id: '2' }, { id: 1 }],
  ])('the responses %j and %j', (ours, theirs) => {
    const rules = [{ at: '$.body.list', as: 'unordered', key: 'id' }]
    expect(answering(ours, theirs, { rules })).toBe('mismatch')
  })

  it('the eleventh difference at a place, behind ten that only echo an id', () => {
    const listing = (id, last) => [...Array(10).fill({ orderId: id }), { orderId: last }]
    expect(answering(listing(2, 7), listing(1, 8))).toBe('mismatch')
  })

  it('a paired UUID in another letter case', () => {
    const [a, b] = ['a', 'b'].map((letter) => `${letter.repeat(8)}-0000-4000-8000-000000000000`)
    const carts = [a, b].map((id) => [insert('carts', { id })])
    expect(outcome(...carts, { bodies: [{ text: `cart ${a}` }, { text: `cart ${b.toUpperCase()}` }] })).toEqual([
      'value $.body.text',
    ])
  })

  it('an item that pairs only under a waiver, from a match', () => {
    const bodies = [[{ id: 2, memo: 'a' }], [{ id: 1, memo: 'b' }]]
    const rules = [{ at: '$.body', as: 'unordered', key: 'id' }]
    expect(answering(...bodies, { rules, waivers: [{ at: '$..memo' }] })).toBe('waived')
  })

  it.each([
    ['at', '2027-01-02 09:00:00.03+00', '2027-01-02 09:00:00.003'],
    ['at', '2027-01-02 09:00:00+00', '2027-01-02 08:59:59.5+00'],
    ['at', '2027-01-02 09:00:00.5+00', '2027-01-02 09:00:00+00'],
    ['at', '2027-01-03 05:00:00.03', '2027-01-03 05:00:00.003'],
    ['at', time(66), time(3)],
    ['at', time(30), time(-6)],
    ['due', time(300_030), time(360_003)],
    ['due', '2027-01-02 08:50:00', '2027-01-02 08:50:01', '2026-01-01T00:00:00Z 2027-01-02T17:50:00'],
    ['meta', '{"id": "2"}', '{"id": 1}'],
  ])('in %s, %s and %s', (column, ours, theirs, sent) => {
    expect(dueAt(column, ours, theirs, sent)).toBe('mismatch')
  })

  it('a time that only one side wrote, although the old one lies in the other run', () => {
    const rules = [{ at: '$..touched', as: 'timestamp' }]
    const touch = (before, after) => [update({ balance: 1, touched: after }, { touched: before })]
    for (const policy of [{}, { rules }]) {
      expect(compared(touch(time(3), time(30)), touch(time(3), time(3)), policy).verdict).toBe('mismatch')
      expect(compared(touch(time(30), time(30)), touch(time(30), time(3)), policy).verdict).toBe('mismatch')
    }
    const [old, now] = ['2027-01-02 09:00:00', '2027-01-02 09:00:01']
    const only = [update({ touched: now }, { touched: old })]
    expect([compared(only, []).verdict, compared([], [update({ touched: old }, { touched: now })]).verdict]).toEqual([
      'mismatch',
      'mismatch',
    ])
  })

  it('a row that only the candidate deleted, and digits in a text column', () => {
    expect(outcome([], [change('accounts', account)])).toEqual(['extra accounts[*]'])
    expect(outcome([insert('audit', { note: '007' })], [insert('audit', { note: '7' })])).toEqual([
      'value audit[*].note',
    ])
  })

  it('a foreign key that only looks like the paired id of another table', () => {
    const line = (id, parent) => [insert('lines', { id, order_id: parent, item: 'a' })]
    expect(outcome(line(2, 2), line(1, 1))).toEqual(['value lines[*].order_id'])
  })

  it("legacy's id from the candidate, beside a row whose ids are equal", () => {
    const line = insert('lines', { id: 9, item: 'a' })
    const same = { id: 2 }
    expect(compared([order(2), line], [order(1), line], { bodies: [same, same] }).verdict).toBe('mismatch')
  })

  it.each([
    [{ orderId: 2 }, (id) => [order(id), insert('lines', { id, item: 'a' })]],
    [{ id: 2 }, (id) => [order(id), insert('audit', { width: 2 })]],
    [{ sessionId: 2 }, (id) => [insert('billing.sessions', { id })]],
  ])('%j from a candidate whose own row is 1', (body, rowsOf) => {
    expect(compared(rowsOf(2), rowsOf(1), { bodies: [body, body] }).verdict).toBe('mismatch')
  })

  it('a time that the client sent in a header, and one that is a second off', () => {
    const rows = ['08:50:00', '08:50:01'].map((due, n) => [order(2 - n, { due: `2027-01-02 ${due}+00` })])
    expect(compared(...rows, { asked: ['x-at', String(T - 600_000)] }).verdict).toBe('mismatch')
  })

  it('in databases of their own, an id that the client chose, and one that names no row', () => {
    const separateDatabases = true
    expect(answering({}, {}, { separateDatabases })).toBe('match')
    expect(outcome([order(12)], [order(11)], { separateDatabases, sent: '{"id":12}' })).toEqual(['value orders[*].id'])
    expect(answering([{ id: 2 }, { id: 7 }], [{ id: 2 }, { id: 7 }], { separateDatabases })).toBe('mismatch')
  })
})

describe('outbound calls', () => {
  const calling = (legacy, candidate) =>
    judgeWith().compare({ legacy: json({}), candidate: json({}), context: CONTEXT, calls: { legacy, candidate } })
      .verdict

  it('are compared by stub, in both directions', () => {
    expect(calling({ bank: [1] }, { bank: [1] })).toBe('match')
    for (const other of [{ bank: [2] }, {}, { mail: [1] }]) {
      expect([calling({ bank: [1] }, other), calling(other, { bank: [1] })]).toEqual(['mismatch', 'mismatch'])
    }
  })
})

it('rows that are too large to compare are no match', () => {
  const rows = (side) => [insert('audit', { note: side.repeat(33 << 20) })]
  expect(compared(rows('a'), rows('b'))).toMatchObject({ verdict: 'skipped', reason: 'too-large' })
})
