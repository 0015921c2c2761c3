import { expect, it } from 'vitest'
import { usualCounts } from './usual-counts.js'

const write = (since, own = 1, during = 0) => ({ kind: 'order', since, own, during })
const many = (count, each) => Array(count).fill(each)

it.each([
  ['as many commits as the candidate', [], write(2, 2), false],
  ['one more', [], write(3, 2), true],
  ['a commit during the rehearsal', [], write(1, 1, 1), true],
  ['more than the candidate, as legacy always has', many(10, write(3)), write(3), false],
  ['more than the candidate, a few times so far', many(9, write(3)), write(3), true],
  ['more than legacy always has', many(1000, write(3)), write(4), true],
  ['as many as the candidate, where legacy always has fewer', many(10, write(1, 3)), write(2, 3), true],
  ['the usual number beside a steady job', [...many(90, write(2)), ...many(10, write(2, 1, 1))], write(2), true],
])('tells whether another writer shows in %s', (_, earlier, last, expected) => {
  const counts = usualCounts()
  for (const each of earlier) counts.observe(each)
  expect(counts.showsOthers(last)).toBe(expected)
})
