import { hash } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { ROOT } from '../../test/harness/command.js'
import { assessOutcomes } from '../../test/harness/evidence.js'
import { waiverKey } from '../model/settings/rule.js'
import { WEIGHTS } from '../model/verdicts/weight.js'

const NOW = Date.UTC(2027, 0, 10)
const DAY = 86_400_000
const KEYS = Array.from({ length: 1000 }, (_, n) => hash('sha1', `${n}`, 'buffer').readUInt32LE())

const some = (count: number, verdict: string, reason?: string, more = {}) =>
  count > 0 ? [{ at: NOW, count, verdict, reason, ...more }] : []
const good = (length: number, more = {}) =>
  Array.from({ length }, (_, n) => ({ at: NOW, count: 1, verdict: 'match', success: KEYS[n % KEYS.length], ...more }))
const outage = (count: number, more = {}) => [
  ...some(14, 'error', 'unreachable', more),
  ...some(count - 14, 'skipped', 'backoff', more),
]
const readiness = (parts: object[][], subject = {}) => assessOutcomes(parts.flat(), { now: NOW, ...subject }).readiness
const state = (...parts: object[][]) => readiness(parts).state

it('states the bound that 3,000 varied matches give, and what it covers', () => {
  expect(readiness([good(3000)])).toMatchObject({
    state: 'ready',
    statement: 'Mismatch rate below 0.1% with 95% confidence, from 3,000 comparisons on this build.',
    covers: 'It covers the response: status, headers and body.',
  })
  expect(readiness([good(3000)], { isWrite: true }).covers).toBe(
    "It covers the response and the rows written, and not legacy's outbound calls or notifications.",
  )
})

it.each([
  ['untested', 'nothing', []],
  ['collecting', 'one match too few', good(2994)],
  ['collecting', 'one mismatch', [...good(3000), ...some(1, 'mismatch')]],
  ['failing', 'ten mismatches', [...good(3000), ...some(10, 'mismatch')]],
  ['unproven', 'no success', some(3000, 'match')],
  ['unproven', 'one request', good(3000, { success: 1 })],
  ['unproven', 'one answer', good(3000, { answerKey: 1 })],
  ['unproven', 'one answer to all but a few', [...good(150), ...good(3000, { answerKey: 1 })]],
  ['ready', 'one answer to half of twice the traffic', [...good(3000), ...good(3000, { answerKey: 1 })]],
  ['unproven', 'partial verdicts', good(3000, { verdict: 'partial' })],
  ['unproven', 'only rivals', some(3000, 'inconclusive', 'rival')],
])('is %s with %s', (expected, _, outcomes) => {
  expect(state(outcomes)).toBe(expected)
})

it('counts partial verdicts only by choice, and says so', () => {
  const partial = good(3000, { verdict: 'partial', reason: 'unfollowed' })
  expect(readiness([partial], { criteria: { acceptPartial: true } })).toMatchObject({
    state: 'ready',
    statement: expect.stringContaining('partial ones accepted'),
  })
})

describe('what is set aside', () => {
  const reasons = (...weights: string[]) => Object.keys(WEIGHTS).filter((reason) => weights.includes(WEIGHTS[reason]))
  /** One request in a hundred ends so. */
  const sprinkled = (reason: string, more = {}) =>
    good(4000).flatMap((match, n) => [match, ...some(n % 100 === 0 ? 1 : 0, 'skipped', reason, more)])

  it('counts against the candidate that caused it, and the statement says why', () => {
    expect(readiness([good(3300), outage(600)])).toMatchObject({
      state: 'unproven',
      statement: expect.stringMatching(/600 requests \(586 backoff, 14 unreachable\).*a new build/),
    })
    expect(reasons('outage', 'fault').filter((reason) => state(sprinkled(reason)) !== 'unproven')).toEqual([])
  })

  it('does no harm if something else did', () => {
    expect(reasons('none').filter((reason) => state(sprinkled(reason)) !== 'ready')).toEqual([])
    expect(state(sprinkled('overload', { excused: true }))).toBe('ready')
  })

  it('is listed in the guide as it is weighed', () => {
    const guide = readFileSync(join(ROOT, 'docs/guides/readiness.md'), 'utf8')
    for (const weight of ['outage', 'fault']) {
      const cells = [...guide.matchAll(new RegExp(`^\\| ${weight} +\\|([^|]+)`, 'gim'))].map(([, cell]) => cell)
      expect(
        cells
          .join()
          .match(/[a-z-]+/g)
          .sort(),
      ).toEqual(reasons(weight).sort())
    }
  })

  it('never improves the bound, and never makes an API ready that had nothing against it', () => {
    const reason = fc.constantFrom(...Object.keys(WEIGHTS))
    const verdict = fc.constantFrom('inconclusive', 'error', 'skipped')
    fc.assert(
      fc.property(fc.nat(6000), fc.nat(3), verdict, reason, fc.nat(1e4), (matches, mismatches, other, why, count) => {
        const base = [good(matches), some(mismatches, 'mismatch')]
        const [before, after] = [readiness(base), readiness([some(count, other, why), ...base])]
        expect(after.bound ?? 1).toBeGreaterThanOrEqual(before.bound ?? 1)
        expect(after.state === 'ready' && before.state !== 'ready').toBe(false)
      }),
      { seed: 4 },
    )
  })
})

describe('an outage', () => {
  it('is left out, and named, once it is over and was brief', () => {
    expect(state(good(3300), outage(30))).toBe('unproven')
    expect(readiness([good(3300), outage(30), good(1)])).toMatchObject({
      state: 'ready',
      statement: expect.stringContaining('Left out as brief or long past: 30 requests (16 backoff, 14 unreachable).'),
    })
  })

  it('counts if it recurs, until the traffic since would prove the candidate alone', () => {
    const twice = [good(1000), outage(15), good(2300), outage(15)]
    expect([state(...twice, good(2994)), state(...twice, good(2995))]).toEqual(['unproven', 'ready'])
  })

  it('counts if it was long, until it is small beside the traffic or a day old', () => {
    expect(state(good(3300), outage(600), good(3300))).toBe('unproven')
    expect(state(good(3300), outage(600), good(57_000))).toBe('ready')
    const yesterday = [good(3300), outage(600, { at: NOW - DAY })]
    expect([state(...yesterday, good(100)), state(...yesterday, good(3000))]).toEqual(['unproven', 'ready'])
  })

  it('is not what a burst of unsafe statements is', () => {
    expect(state(good(3300), some(30, 'skipped', 'unsafe-statement'), good(1))).toBe('unproven')
  })

  it('after a cutover is weighed against the requests that were served', () => {
    const served = (count: number) => [...some(5, 'error', 'fell-back'), ...some(count, 'skipped', 'cutover')]
    expect(state(good(3300), served(100), served(100))).toBe('unproven')
    expect(state(good(3300), served(20_000), served(100))).toBe('ready')
  })
})

describe('a waiver', () => {
  const waiver = { at: '$.headers.x-frame-options', by: 'security', reason: 'New header', expires: '2027-01-31' }
  const waived = good(3000, { verdict: 'waived', waivers: [waiverKey(waiver)] })

  it('counts if it is narrow, and is named', () => {
    expect(readiness([waived], { waivers: [waiver, { ...waiver, at: '$.body.unused' }] })).toMatchObject({
      state: 'ready',
      statement: expect.stringContaining('1 waiver: $.headers.x-frame-options (signed by security, until 2027-01-31).'),
      waivers: [{ ...waiver, count: 3000 }],
    })
  })

  it.each([
    ['expired', { waivers: [waiver], now: NOW + 30 * DAY }],
    ['been removed', { waivers: [] }],
    ['been narrowed', { waivers: [{ ...waiver, nullAsAbsent: true }] }],
  ])('keeps nothing ready once it has %s', (_, subject) => {
    for (const parts of [[waived], [good(3000), waived.slice(0, 100)]]) {
      expect(readiness(parts, subject)).toMatchObject({
        state: 'unproven',
        statement: expect.stringContaining('No waiver holds any more at $.headers.x-frame-options'),
        waivers: [],
      })
    }
  })

  it('holds again once it is renewed', () => {
    const renewed = { waivers: [waiver, { ...waiver, by: 'audit', expires: '2027-12-31' }], now: NOW + 30 * DAY }
    expect(readiness([waived], renewed)).toMatchObject({ state: 'ready', waivers: [{ by: 'audit' }] })
  })

  it('hides no difference if it is broad, except on requests that did not succeed', () => {
    expect(readiness([good(3300), good(33, { verdict: 'waived' })])).toMatchObject({
      state: 'unproven',
      statement: expect.stringContaining('A waiver of a whole body, table or status does not count'),
    })
    expect(state(good(3000, { verdict: 'waived' }))).toBe('unproven')
    expect(state(good(3300), some(33, 'waived'))).toBe('ready')
  })
})
