import { expect, it } from 'vitest'
import { judgeWith } from '../../../test/harness/judge.js'
import { CONTEXT, GET, json } from '../../../test/harness/responses.js'
import { createTally } from './results.js'

const userOf = (n) => `kim.${String(n).replace(/\d/g, (digit) => 'abcdefghij'[digit])}`
const keyed = (users, value) => Object.fromEntries(users.map((n) => [userOf(n), value(n)]))
const range = (length, from = 0) => Array.from({ length }, (_, n) => from + n)

/** The findings of 120 requests, whose bodies are `bodyOf(request, isCandidate)`. */
function findingsOf(bodyOf) {
  const judge = judgeWith()
  const tally = createTally()
  for (const n of range(120)) {
    const [legacy, candidate] = [false, true].map((isCandidate) => json({ page: 1, users: bodyOf(n, isCandidate) }))
    const { verdict, differences } = judge.compare({ legacy, candidate, context: CONTEXT })
    const evidence = () => judge.masker.evidence(GET, legacy, candidate, differences)
    const mismatch = { position: `line ${n}`, sightings: judge.sightings(differences, false), evidence }
    tally.add({ api: { id: 'a', name: 'GET /a' }, verdict, mismatch })
  }
  return tally.apis()[0].findings.map(({ place, count }) => `${place} ${count}`)
}

it.each([
  ['one new user in each answer', (n, wrong) => keyed([n], () => ({ fee: +wrong })), '$.body.users.*.fee 120'],
  ['three new users in each answer', (n, wrong) => keyed(range(3, 3 * n), () => +wrong), '$.body.users.* 120'],
  ['another user wrong each time', (n, wrong) => keyed(range(120), (u) => `${wrong && u === n}`), '$.body.users.* 120'],
  ['the same users, all wrong', (_, wrong) => keyed(range(120), () => +wrong), '$.body.users.* 120'],
  [
    'records with optional fields',
    (_, wrong) => keyed(range(10), (u) => ({ id: u, fee: +wrong, memo: u % 2 ? 'a' : undefined })),
    '$.body.users.*.fee 120',
  ],
])('one bug in a map is one finding: %s', (_, bodyOf, expected) => {
  expect(findingsOf(bodyOf)).toEqual([expected])
})
