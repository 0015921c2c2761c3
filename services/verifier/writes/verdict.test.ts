import { expect, it } from 'vitest'
import { UNKNOWN_CONFLICT } from '../../../packages/journal/rivals.js'
import { writeVerdict } from './verdict.js'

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
    const { verdict, reason } = writeVerdict({ verdict: judged, write: { beforeImagesDiffer } }, facts, 200)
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
