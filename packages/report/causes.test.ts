import { expect, it } from 'vitest'
import { groupCauses, patternsOf } from './causes.js'
import { valuePattern } from './patterns.js'
import { traitsOf } from './traits.js'

const finding = (apiId: string, place: string, count: number, more = {}) => ({
  apiId,
  place,
  count,
  kind: 'value',
  noise: false,
  ...more,
})

it('groups a field across APIs, spellings and rows, and ranks by traffic with noise last', () => {
  const causes = groupCauses([
    finding('a', '$.body.asOf', 900, { noise: true }),
    finding('a', '$.body.cash', 50),
    finding('a', '$.body.orders[*].tradeFee', 40),
    finding('b', '$.rows.orders[*].trade_fee', 30),
    finding('a', '$.status', 2, { kind: 'status' }),
    finding('b', '$.status', 1, { kind: 'status' }),
  ])
  expect(causes.map(({ title, count }) => `${title}: ${count}`)).toEqual([
    'tradeFee has another value: 70',
    'cash has another value: 50',
    'status differs: 2',
    'status differs: 1',
    'asOf varies in legacy itself: 900',
  ])
})

it.each([
  ['always 1 lower', '10 9', '250 249'],
  ['always 0.01 higher', '0.29 0.3', '"10.10" "10.11"'],
  ['always 100 times larger', '1.5 150', '0.07 7'],
  ['always of the opposite sign', '4 -4', '-9 9'],
  ['always 0', '-37000 0', '-137000 0'],
  ['always 500 instead of 200', '200 500', '200 500'],
  ['off by at most 1', '4 5', '9 8'],
  ['rounded to the nearest double', '9007199254740993 9007199254740992', '9007199254740997 9007199254740996'],
  ['the same value, as a string', '1 "1"', '2 "2"'],
  ['only the letter case differs', '"a" "A"', '"b" "B"'],
  [
    'always 9 hours later',
    '"2027-01-02T00:00:00" "2027-01-02T09:00:00"',
    '"2027-01-03T01:00:00Z" "2027-01-03T10:00:00Z"',
  ],
  [undefined, '10 9'],
  [undefined, '10 9', '10 90'],
  [undefined, '"a" "b"', '"c" "d"'],
  [undefined, '9007199254740993 9007199254740995', '9007199254741003 9007199254741009'],
])('reads the pattern %j from %s', (pattern, ...pairs) => {
  const given = pairs.map((pair) => ({ legacy: pair.split(' ')[0], candidate: pair.split(' ')[1] }))
  expect(valuePattern(given)).toBe(pattern)
})

const traits = (currency: string, n: number) =>
  traitsOf({
    request: { url: `/a?n=${n}&lang=en`, body: '' },
    legacy: { status: 200, body: JSON.stringify({ account: { currency } }) },
  })
const patterns = (matchCurrency: (n: number) => string, matches: number) =>
  patternsOf('fee', [
    {
      excerpts: [1, 2, 3, 4, 5].map((n) => ({ pairs: [], traits: traits('USD', n) })),
      matches: Array.from({ length: matches }, (_, n) => traits(matchCurrency(n), n)),
      sinceBuild: '4f2a',
    },
  ]).map(({ text }) => text)

it('names a condition only if the matches speak for it', () => {
  expect(patterns(() => 'KRW', 40)).toEqual(['only when account.currency=USD', 'since build 4f2a'])
  expect(patterns((n) => (n % 2 ? 'KRW' : 'USD'), 40)).toEqual(['since build 4f2a'])
  expect(patterns(() => 'KRW', 2)).toEqual(['since build 4f2a'])
})
