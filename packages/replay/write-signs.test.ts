import { expect, it } from 'vitest'
import { writeSigns } from './write-signs.js'

const answer = (body, status = 200, headers = []) => ({ status, headers, body: Buffer.from(body) })
const exchange = (response, url = '/') => ({
  request: { method: 'GET', url, headers: [], body: Buffer.alloc(0) },
  response,
})
const page = (visits) => answer(`<p>12 books.</p><p>You have been here ${visits} times.</p>`)

function signAfter(legacy, candidate, urlOf = (_) => '/') {
  const signOf = writeSigns()
  return legacy.map((value, i) => signOf(exchange(page(value), urlOf(i)), page(candidate[i]), true)).at(-1)
}

it.each([
  ['in turn', [1, 3, 5], [2, 4, 6], 'counter'],
  ['while replays lag', [8, 9, 12], [10, 11, 13], 'counter'],
  ['downwards', [100, 90, 80], [95, 85, 75], 'counter'],
  ['only twice', [1, 3], [2, 4], undefined],
  ['off by one', [1, 2, 3], [2, 3, 4], undefined],
  ['apart', [1, 2, 3], [4, 5, 6], undefined],
  ['with other traffic', [10, 25, 31], [12, 26, 40], undefined],
  ['with the clock', [1800000001, 1800000003, 1800000005], [1800000002, 1800000004, 1800000006], undefined],
])('tells whether numbers that move %s come from one counter', (_, legacy, candidate, sign) => {
  expect(signAfter(legacy, candidate)).toBe(sign)
})

it('sees a counter in compact JSON', () => {
  const signOf = writeSigns()
  const json = (visits) => answer(JSON.stringify({ visits }))
  expect([1, 3, 5].map((n) => signOf(exchange(json(n)), json(n + 1), true))).toEqual([undefined, undefined, 'counter'])
})

it('does not take the numbers of different pages for one counter', () => {
  expect(signAfter([1, 3, 5], [2, 4, 6], (i) => `/${i}`)).toBeUndefined()
})

it('sees a refused write in the note of the library, and in an error page', () => {
  const signOf = writeSigns()
  const refusal = answer('cannot execute UPDATE in a read-only transaction', 500)
  expect(signOf(exchange(answer('a')), answer('a', 200, ['X-Understudy-Note', 'write']), false)).toBe('refused')
  expect(signOf(exchange(answer('a')), refusal, true)).toBe('refused')
  expect(signOf(exchange(refusal), refusal, true)).toBeUndefined()
  expect(signOf(exchange(answer('a')), answer('Server Error', 500), true)).toBeUndefined()
})
