import { expect, it } from 'vitest'
import { assessOutcomes } from '../../test/harness/evidence.js'
import { waiverKey } from '../model/settings/rule.js'

// A target of 10% takes 29 agreements, so each edge of "ready" is a few hundred outcomes away.

const NOW = Date.parse('2027-01-02T00:00:00Z')
const DAY = 86_400_000
const WAIVER = { at: '$.body.a', by: 'risk', reason: 'On purpose', expires: '2027-01-02T00:00:00Z' }
const keyOf = (n) => Math.imul(n + 1, 0x9e3779b1) >>> 0
const MATCH = (n) => ({ verdict: 'match', success: keyOf(n) })
const skipped = (reason, more) => () => ({ verdict: 'skipped', reason, ...more })
const [OUTAGE, FAULT] = [skipped('backoff'), skipped('unsafe-statement')]
const agreeing = (more) => (n) => ({ ...MATCH(n), ...more })

/** Each run is a count and a function that gives its outcomes. */
function assessed(runs, { criteria, ...subject } = {}) {
  let n = 0
  const outcomes = runs.flatMap(([count, make]) =>
    Array.from({ length: count }, () => ({ at: NOW, count: 1, ...make(n++) })),
  )
  return assessOutcomes(outcomes, { now: NOW, criteria: { maxMismatchRate: 0.1, ...criteria }, ...subject })
}

it.each([
  [
    'an outage that is not over',
    [
      [200, MATCH],
      [1, OUTAGE],
    ],
    { backoff: 1 },
  ],
  [
    'a brief outage',
    [
      [200, MATCH],
      [2, OUTAGE],
      [1, MATCH],
    ],
    {},
  ],
  [
    'a longer one',
    [
      [200, MATCH],
      [3, OUTAGE],
      [1, MATCH],
    ],
    { backoff: 3 },
  ],
  [
    'two brief ones, far apart',
    [
      [1, OUTAGE],
      [300, MATCH],
      [1, skipped('halted')],
      [1, MATCH],
    ],
    { backoff: 1, halted: 1 },
  ],
  [
    'a brief fault',
    [
      [200, MATCH],
      [1, FAULT],
      [28, MATCH],
    ],
    { 'unsafe-statement': 1 },
  ],
  [
    'a small fault that is past',
    [
      [200, MATCH],
      [1, FAULT],
      [29, MATCH],
    ],
    {},
  ],
  [
    'a larger one of today',
    [
      [200, MATCH],
      [3, FAULT],
      [29, MATCH],
    ],
    { 'unsafe-statement': 3 },
  ],
  [
    'a larger one of yesterday',
    [
      [3, skipped('bypass', { at: NOW - DAY })],
      [29, MATCH],
    ],
    {},
  ],
  [
    'one of yesterday and today',
    [
      [2, skipped('bypass', { at: NOW - DAY })],
      [1, skipped('bypass')],
      [29, MATCH],
    ],
    { bypass: 3 },
  ],
  [
    'one of yesterday, and another of today',
    [
      [2, skipped('bypass', { at: NOW - DAY })],
      [1, FAULT],
      [29, MATCH],
    ],
    { bypass: 2, 'unsafe-statement': 1 },
  ],
  [
    'few failures among served requests',
    [
      [10, skipped('cutover')],
      [1, skipped('cutover-failed')],
      [1, FAULT],
    ],
    { 'unsafe-statement': 1 },
  ],
  [
    'more of them',
    [
      [9, skipped('cutover')],
      [1, skipped('fell-back')],
    ],
    { 'fell-back': 1 },
  ],
  [
    'failures where other skips and matches were not served',
    [
      [10, skipped('ratio')],
      [10, agreeing({ build: 'a' })],
      [1, skipped('fell-back')],
    ],
    { 'fell-back': 1 },
  ],
  ['an excused reason', [[1, skipped('too-large', { excused: true })]], {}],
  [
    'a retry that agreed, even on a refusal',
    [[1, () => ({ verdict: 'match', reason: 'after-retry' })]],
    { 'after-retry': 1 },
  ],
  ['a broad waiver', [[1, agreeing({ verdict: 'waived' })]], { 'broad-waiver': 1 }],
  [
    'a waiver that has expired',
    [[1, agreeing({ verdict: 'waived', waivers: [waiverKey(WAIVER)] })]],
    { 'lapsed-waiver': 1 },
  ],
  ['what was not followed', [[1, agreeing({ verdict: 'partial', reason: 'unfollowed' })]], { unfollowed: 1 }],
  [
    'a recurring difference',
    [[1, () => ({ verdict: 'inconclusive', reason: 'rival', sightings: [{ noise: false }] })]],
    { 'recurring-difference': 1 },
  ],
])('counts what stands against an API after %s', (_, runs, against) => {
  expect(assessed(runs, { waivers: [WAIVER] }).standing.against).toEqual(against)
})

it('lets acceptPartial excuse only what was not followed', () => {
  const runs = [
    [1, agreeing({ verdict: 'partial', reason: 'unfollowed' })],
    [1, FAULT],
  ]
  expect(assessed(runs, { criteria: { acceptPartial: true } }).standing.against).toEqual({ 'unsafe-statement': 1 })
})

it.each([
  ['29 agreements', [[29, MATCH]], 29],
  [
    'retries that agreed',
    [
      [20, MATCH],
      [9, agreeing({ reason: 'after-retry' })],
    ],
    20 + 9,
  ],
  [
    'agreements under a waiver that has expired',
    [
      [20, MATCH],
      [9, agreeing({ verdict: 'waived', waivers: [waiverKey(WAIVER)] })],
    ],
    20 + 9,
  ],
  ['one request with many answers', [[99, (n) => ({ verdict: 'match', success: 1, answerKey: keyOf(n) })]], 1],
  [
    'one request, beside partial verdicts of others',
    [
      [99, (n) => ({ verdict: 'match', success: 1, answerKey: keyOf(n) })],
      [40, agreeing({ verdict: 'partial' })],
    ],
    1,
  ],
  [
    'one request, beside mismatches of others',
    [
      [99, (n) => ({ verdict: 'match', success: 1, answerKey: keyOf(n) })],
      [3, agreeing({ verdict: 'mismatch' })],
    ],
    1 + 3,
  ],
])('rests the bound on the right number of comparisons, given %s', (name, runs, comparisons) => {
  const { readiness } = assessed(runs, { criteria: { maxRepeats: runs[0][0] === 99 ? 1 : 30 } })
  expect(readiness.comparisons).toBe(comparisons)
  expect(readiness.state === 'ready').toBe(name === '29 agreements')
})

it('is not ready on a build that another has taken the place of', () => {
  expect(assessed([[29, MATCH]], { superseded: true }).readiness.state).toBe('unproven')
})
