import { hash } from 'node:crypto'
import { expect, it } from 'vitest'
import { UNKNOWN_CONFLICT } from '../../../packages/journal/rivals.js'
import { assessOutcomes } from '../../../test/harness/evidence.js'
import { recurrence } from './recurrence.js'

const differs = (place, legacy = '7', candidate = '8') => ({ kind: 'value', at: place, place, legacy, candidate })
const FEE = differs('$.rows.orders[*].fee')
const BALANCE = differs('$.rows.accounts[*].balance', '"91"', '"90"')
const rate = { table: 'rates', parts: ['rates USD'] }
const account = { table: 'accounts', parts: ['accounts 1'], columns: ['balance'] }

/** Gives what stands after 3,000 writes, of which every `nth` is inconclusive and the others use `parts`. */
function standingAfter(nth, differences, conflicts, parts) {
  const recurring = recurrence()
  let standing = []
  for (let n = 1; n <= 3000; n++) {
    if (n % nth > 0) recurring.decided('api', () => parts)
    else standing = recurring.inconclusive('api', differences, conflicts).standing
  }
  return standing.map(({ place }) => place)
}

it.each([
  ['an input that undisturbed writes read too', 2, [FEE], [rate], ['rates USD'], []],
  ['an input that only disturbed writes read', 10, [FEE], [rate], ['rates EUR'], [FEE.place]],
  ['a rival in every write', 1, [FEE], [rate], ['rates USD'], [FEE.place]],
  ['the column that a rival updated', 2, [BALANCE], [account], ['accounts 1'], []],
  ['a copy of that column', 2, [BALANCE, differs('$.body.left', '91', '90')], [account], ['accounts 1'], []],
  [
    'a value that only starts like a copy',
    10,
    [BALANCE, differs('$.body.left', '91', '5')],
    [account],
    ['accounts 1'],
    ['$.body.left'],
  ],
  [
    'a value that only ends like a copy',
    10,
    [BALANCE, differs('$.body.left', '5', '90')],
    [account],
    ['accounts 1'],
    ['$.body.left'],
  ],
  [
    'a field inside one of that name',
    10,
    [differs('$.body.balance.fee')],
    [account],
    ['accounts 1'],
    ['$.body.balance.fee'],
  ],
  ['another column', 10, [BALANCE, FEE], [account], ['accounts 1'], [FEE.place]],
  ['a request that overlapped', 3, [FEE], [UNKNOWN_CONFLICT], [], []],
  ['no rival at all, as with a late write', 100, [FEE], [], ['accounts 1'], [FEE.place]],
])('decides whether a difference stands, given %s', (_, nth, differences, conflicts, parts, expected) => {
  expect(standingAfter(nth, differences, conflicts, parts)).toEqual(expected)
})

it('does not let undisturbed writes of other rows make up for a row that is always disturbed', () => {
  const recurring = recurrence()
  const standing = (conflict) => recurring.inconclusive('api', [FEE], [conflict]).standing.length
  const rounds = Array.from({ length: 5 }, () => {
    const harmless = standing(rate)
    recurring.decided('api', () => rate.parts)
    return [harmless, standing({ table: 'rates', parts: ['rates EUR'] })]
  })
  expect(rounds.at(-1)).toEqual([0, 1])
})

it('counts a write once however many rows differ, and each build by itself', () => {
  const recurring = recurrence()
  const standing = (build) => recurring.inconclusive(build, [FEE, FEE], []).standing.length
  expect(['a', 'a', 'a', 'a', 'a', 'b'].map(standing)).toEqual([0, 0, 0, 0, 2, 0])
})

it.each([
  ['a wrong fee that shows only beside a rival', [BALANCE, FEE], account, 'unproven'],
  ['a fee that differs because a rival changed the rate', [FEE], rate, 'ready'],
])('lets readiness judge 3,413 orders, a tenth of them with %s', (_, differences, conflict, expected) => {
  const recurring = recurrence()
  const outcomes = Array.from({ length: 3413 }, (_, n) => {
    const common = { at: Date.now(), count: 1 }
    if (n % 10 > 0) {
      recurring.decided('api', () => conflict.parts)
      return { ...common, verdict: 'match', success: hash('sha1', `${n}`, 'buffer').readUInt32LE() }
    }
    const { standing } = recurring.inconclusive('api', differences, [conflict])
    const sightings = standing.map(({ kind, place }) => ({ kind, place, noise: false }))
    return { ...common, verdict: 'inconclusive', reason: 'rival', sightings }
  })
  expect(assessOutcomes(outcomes).readiness.state).toBe(expected)
})

it('lets one undisturbed write make up for three disturbed ones, and no more', () => {
  const recurring = recurrence()
  const standing = () => recurring.inconclusive('api', [FEE], [rate]).standing.length
  expect(Array.from({ length: 4 }, standing)).toEqual([0, 0, 0, 0])
  recurring.decided('api', () => rate.parts)
  expect(Array.from({ length: 4 }, standing)).toEqual([0, 0, 0, 1])
})
