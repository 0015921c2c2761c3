import { expect, it } from 'vitest'
import { UNKNOWN_CONFLICT } from '../../../packages/journal/rivals.js'
import { GET, json } from '../../../test/harness/responses.js'
import { pairOf, writeVerdict } from './verdict.js'

const INSERT = { table: 'orders', key: { id: '1' }, after: { id: '1' } }
const HIDDEN = [{ kind: 'unreadable', name: 'orders' }]

function verdictsGiven({ writes, prediction, beforeImagesDiffer = false, ...more }) {
  const facts = {
    rehearsal: { response: { status: 200 }, outbound: [] },
    prediction: { changes: [], unfollowed: [], ...prediction },
    writes: { changes: [], unfollowed: [], complete: !writes, ...writes },
    conflicts: [],
    ...more,
  }
  return ['match', 'waived', 'mismatch'].map((judged) => {
    const { verdict, reason } = writeVerdict(
      { verdict: judged, differences: [], waivers: more.waivers, write: { beforeImagesDiffer } },
      facts,
      200,
    )
    return reason ? `${verdict} ${reason}` : verdict
  })
}

it.each([
  ['rival', { conflicts: [UNKNOWN_CONFLICT] }],
  ['before-images-differ', { beforeImagesDiffer: true }],
  ['late-write', { late: true }],
  ['unknown-writer', { doubtful: true }],
  ['journal-lapsed', { writes: { unfollowed: [{ kind: 'journal-lapsed' }] } }],
  ['unreadable-table', { writes: { unfollowed: HIDDEN }, prediction: { changes: [INSERT] } }],
  ['unreadable-table', { writes: { changes: [INSERT] }, prediction: { unfollowed: HIDDEN } }],
  ['unreadable-table', { prediction: { unfollowed: HIDDEN } }],
  ['unreadable-table', { writes: { unfollowed: HIDDEN }, prediction: { changes: [INSERT, { table: 'audit' }] } }],
  ['unreadable-table', { prediction: { changes: [{ table: 'audit' }], unfollowed: [...HIDDEN, { name: 'post' }] } }],
  ['unreadable-table', { writes: { unfollowed: [{ kind: 'unreadable', name: 'understudy_journal' }] } }],
])('gives %s whether or not the two sides agree', (reason, facts) => {
  expect(verdictsGiven(facts)).toEqual(Array(3).fill(`inconclusive ${reason}`))
})

it("gives the judge's verdict when nothing is in doubt", () => {
  expect(verdictsGiven({})).toEqual(['match', 'waived', 'mismatch'])
})

it('compares the rest when an unreadable table has no new rows', () => {
  const facts = { writes: { unfollowed: HIDDEN }, prediction: { changes: [{ ...INSERT, before: {} }] } }
  expect(verdictsGiven(facts)).toEqual(['partial unfollowed', 'partial unfollowed', 'mismatch'])
})

it('gives no match unless both sides were seen whole, and no partial verdict under a broad waiver', () => {
  const unfollowed = [{ kind: 'routine', name: 'post' }]
  expect(verdictsGiven({ prediction: { unfollowed } })).toEqual([
    'partial unfollowed',
    'partial unfollowed',
    'mismatch',
  ])
  const waivers = [{ broad: false }, { broad: true }]
  expect(verdictsGiven({ writes: {}, waivers })).toEqual(['partial no-journal', 'waived', 'mismatch'])
})

it("keeps the judge's doubts without the journal, and excuses only what legacy's side hid", () => {
  const given = (verdict, ours, theirs) =>
    writeVerdict(
      { verdict },
      { prediction: { changes: [], unfollowed: theirs }, writes: { changes: [], unfollowed: ours }, conflicts: [] },
      200,
    )
  const unfollowed = [{ kind: 'routine', name: 'post' }]
  expect(given('skipped', [], []).verdict).toBe('skipped')
  expect([given('match', unfollowed, []).excused, given('match', [], unfollowed).excused]).toEqual([true, false])
})

it.each([
  [502, ['allowed', 'blocked'], 'inconclusive blocked-call'],
  [502, ['allowed'], 'mismatch'],
  [201, ['blocked'], 'mismatch'],
])('names the cause if a candidate answers %d after calls that were %j', (status, outcomes, expected) => {
  const rehearsal = { response: { status }, outbound: outcomes.map((outcome) => ({ outcome })) }
  expect(verdictsGiven({ rehearsal })).toEqual(['match', 'waived', expected])
})

it('compares every row of a table unless it was partly seen, and times within runs by either clock', () => {
  const [candidateRun, legacyRun] = [
    { from: 10, to: 20 },
    { from: 20, to: 30 },
  ]
  const facts = {
    rehearsal: { response: json({}), candidateRun, legacyRun, windowMs: 15 },
    prediction: { changes: [], tables: [], unfollowed: HIDDEN, position: { run: { from: 8, to: 18 } } },
    writes: { changes: [], tables: [], unfollowed: [{ kind: 'not-journaled', name: 'audit' }] },
  }
  expect(pairOf({ request: GET, response: json({}), at: 0 }, {}, facts).rows).toMatchObject({
    partlySeen: ['orders'],
    runs: { candidate: { from: 8, to: 20 }, legacy: { from: 18, to: 33 } },
  })
})
