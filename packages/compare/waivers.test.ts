import { describe, expect, test } from 'vitest'
import { judgeWith, outcomeOf } from '../../test/harness/judge.js'
import { CONTEXT, json, NOW, text, typed } from '../../test/harness/responses.js'
import { waiverSchema } from '../model/settings/rule.js'
import { createValueComparator } from './comparator.js'

const waiving = (...waivers) => ({ waivers })
const items = (...fees) => json({ page: 1, items: fees.map(([id, fee]) => ({ id, fee })) })
const answering = (status, body = {}) => ({ ...json(body), status })

describe('a waiver of one kind', () => {
  const missing = waiving({ at: '$.body.items[*]', kind: 'missing' })
  test.each([
    [items([1, 5], [3, 7]), 'waived'],
    [items([1, 5], [3, 9]), 'value $.body.items[2].fee'],
    [items([1, 5], [2, 6], [3, 7], [4, 8]), 'extra $.body.items[3]'],
    [items([3, 7], [1, 5]), 'order $.body.items'],
    [json({ page: 1, items: [{ id: 1 }, { id: 2, fee: 6 }, { id: 3, fee: 7 }] }), 'missing $.body.items[0].fee'],
    [json({ page: 1 }), 'missing $.body.items'],
  ])('accepts a missing item and nothing else, case %#', (candidate, expected) => {
    expect(outcomeOf(items([1, 5], [2, 6], [3, 7]), candidate, missing)).toBe(expected)
  })

  test('accepts another value, but not the loss of it, and only until it expires', () => {
    const waiver = { at: '$.body.v', kind: 'value' }
    const against = (v, more) => outcomeOf(json({ v: 1 }), json({ v }), waiving({ ...waiver, ...more }))
    expect([2, '1', null, undefined].map((v) => against(v))).toEqual([
      'waived',
      'type $.body.v',
      'null $.body.v',
      'missing $.body.v',
    ])
    expect(against(2, { expires: '2027-01-01' })).toBe('value $.body.v')
  })

  test.each([
    ['order', json([1, 2]), json([2, 1]), json([2, 3])],
    ['text', text('a\nb'), text('a\nc'), typed('text/plain', Buffer.of(255))],
    [
      'bytes',
      typed('image/png', Buffer.of(255)),
      typed('image/png', Buffer.of(254)),
      typed('image/gif', Buffer.of(254)),
    ],
  ])('accepts other %s', (kind, legacy, accepted, refused) => {
    expect(outcomeOf(legacy, accepted, waiving({ at: '$.body', kind }))).toBe('waived')
    expect(outcomeOf(legacy, refused, waiving({ at: '$.body', kind }))).toMatch(/\$/)
  })

  test('accepts an extra row, and leaves the values of the other rows compared', () => {
    const rows = createValueComparator({ rules: [], ...waiving({ at: '$.rows.audit[*]', kind: 'extra' }) })
    const verdict = (ours, theirs) => rows(ours, theirs, '$.rows.audit[0]', { at: NOW }).verdict
    expect([verdict(undefined, { a: 1 }), verdict({ a: 1 }, undefined), verdict({ a: 1 }, { a: 2 })]).toEqual([
      'waived',
      'mismatch',
      'mismatch',
    ])
  })
})

test('a waiver of a pair of statuses accepts that pair, and the bodies are still compared', () => {
  const policy = waiving({ at: '$.status', statuses: { legacy: 200, candidate: 201 } })
  expect(outcomeOf(answering(200), answering(201), policy)).toBe('waived')
  expect(outcomeOf(answering(200), answering(201, { a: 1 }), policy)).toBe('extra $.body.a')
  for (const [ours, theirs] of [
    [200, 500],
    [404, 201],
    [201, 200],
  ])
    expect(outcomeOf(answering(ours), answering(theirs), policy)).toBe('status $.status')
})

describe('a waiver that was used', () => {
  const wrapped = (n) => json({ ok: true, data: { a: n, b: 1, c: 1, debug: { ms: n } } })
  const ms = (n) => json({ ok: true, data: { a: 1, b: 1, c: 1, debug: { ms: n } } })
  test.each([
    [{ at: '$.headers.x-frame-options' }, json({}), json({}, 'X-Frame-Options', 'DENY'), false],
    [{ at: '$.body.fee' }, json({ fee: 1 }), json({ fee: 2 }), false],
    [{ at: '$..fee' }, items([1, 1]), items([1, 2]), false],
    [{ at: '$.body.data.debug' }, ms(1), ms(2), false],
    [{ at: '$.body.data.debug.*' }, ms(1), ms(2), false],
    [{ at: '$.body[1]' }, text('a\nb'), text('a\nc'), false],
    [{ at: '$.body', nullAsAbsent: true }, json({ a: null }), json({}), false],
    [{ at: '$..*', tolerance: 1 }, json(1), json(2), false],
    [{ at: '$.body', kind: 'order' }, json([1, 2]), json([2, 1]), false],
    [{ at: '$.body[*]', kind: 'missing' }, json([1, 2]), json([1]), false],
    [{ at: '$.body[*]', kind: 'extra' }, json([]), json([1]), false],
    [{ at: '$.status', statuses: { legacy: 200, candidate: 201 } }, answering(200), answering(201), false],
    [{ at: '$.status' }, answering(200), answering(201), true],
    [{ at: '$..status' }, answering(200), answering(500), true],
    [{ at: '$.headers' }, json({}), json({}, 'A', '1'), true],
    [{ at: '$.headers.*' }, json({}), json({}, 'A', '1'), true],
    [{ at: '$.body' }, wrapped(1), wrapped(2), true],
    [{ at: '$.body.*' }, json({ a: 1, b: 1, c: 1 }), json({ a: 2, b: 1, c: 1 }), true],
    [{ at: '$..*' }, wrapped(1), wrapped(2), true],
    [{ at: '$.body.data' }, wrapped(1), wrapped(2), true],
    [{ at: '$.body.data.*' }, ms(1), ms(2), true],
    [{ at: '$.body.data', kind: 'null' }, wrapped(1), json({ ok: true, data: null }), true],
    [{ at: '$.body.items[*]' }, items([1, 1], [2, 1], [3, 1]), items([1, 2], [2, 1], [3, 1]), true],
    [{ at: '$.body[*]', kind: 'missing' }, json([1, 2]), json([]), true],
    [{ at: '$.body', kind: 'text' }, text('a\nb'), text('a\nc'), true],
  ])('%j is named, and broad or not, case %#', (waiver, legacy, candidate, broad) => {
    const unused = { at: '$.body.other' }
    const { verdict, waivers } = judgeWith(waiving(waiver, unused)).compare({ legacy, candidate, context: CONTEXT })
    expect({ verdict, waivers }).toEqual({ verdict: 'waived', waivers: [{ at: waiver.at, broad }] })
  })

  test.each([
    [{ at: '$.rows.orders[*].memo' }, { memo: 2 }, false],
    [{ at: '$.rows.orders[*]', kind: 'missing' }, undefined, false],
    [{ at: '$.rows.orders[*].*' }, { memo: 2 }, true],
    [{ at: '$.rows.orders[*]' }, { memo: 2 }, true],
    [{ at: '$.rows.orders[0]' }, { memo: 2 }, true],
    [{ at: '$..orders' }, { memo: 2 }, true],
    [{ at: '$.rows' }, { memo: 2 }, true],
  ])('%j on rows', (waiver, candidate, broad) => {
    const rows = createValueComparator({ rules: [], ...waiving(waiver) })
    expect(rows({ memo: 1 }, candidate, '$.rows.orders[0]', { at: NOW }).waivers).toEqual([{ at: waiver.at, broad }])
  })
})

test('a waiver of all the calls to a stub is broad', () => {
  const calls = createValueComparator({ rules: [], ...waiving({ at: '$.calls.bank' }) })
  expect(calls([1], [2], '$.calls.bank', { at: NOW }).waivers).toEqual([{ at: '$.calls.bank', broad: true }])
})

test.each([
  [{ at: '$.body.a', kind: ' Missing' }, undefined],
  [{ at: '$.body.a', kind: 'gone' }, /expected one of/],
  [{ at: '$.status', kind: 'value' }, /write `statuses/],
  [{ at: '$.body.a', statuses: { legacy: 200, candidate: 201 } }, /needs `at: \$.status`/],
  [{ at: '$.status', statuses: { legacy: 200 } }, /must be a status/],
  [{ at: '$.body.a', kind: 'value', tolerance: 1 }, /write two waivers/],
])('the waiver %j is read, or refused with its cause', (terms, cause) => {
  const { data, error } = waiverSchema.safeParse({ ...terms, reason: 'r', by: 'b' })
  if (cause) expect(error.issues[0].message).toMatch(cause)
  else expect(data.kind).toBe('missing')
})
