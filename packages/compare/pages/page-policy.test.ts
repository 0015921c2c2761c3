import { describe, expect, test } from 'vitest'
import { judgeWith, maskedOutcomeOf, outcomeOf } from '../../../test/harness/judge.js'
import { csrfField, page, token } from '../../../test/harness/pages.js'
import { CONTEXT, json, uuid } from '../../../test/harness/responses.js'
import { judgeRetry } from '../../judge/retry.js'
import { ruleSchema } from '../../model/settings/rule.js'

const waiver = (at, more = {}) => ({ waivers: [{ at, reason: 'r', by: 'b', ...more }] })
const rule = (at, as, more = {}) => ({ rules: [{ at, as, ...more }] })
const compare = (legacy, candidate, policy = {}) =>
  judgeWith(policy).compare({ legacy: page(legacy), candidate: page(candidate), context: CONTEXT })
const verdict = (legacy, candidate, policy) => compare(legacy, candidate, policy).verdict
const time = (second) => `2027-01-02 10:00:0${second}`

test.each([
  [(n) => `<p class=when>Made at ${time(n)} by us`, rule('body > p.when', 'timestamp')],
  [(n) => `<p>Id: <b>x</b> ${uuid(n)}`, rule('body > p', 'uuid')],
  [(n) => `<a id=next href="/a/${uuid(n)}">a</a>`, rule('a#next @href', 'uuid')],
  [(n) => `<script id=s type=application/json>{"id":"${uuid(n)}"}</script>`, rule('script#s $.id', 'uuid')],
  [(n) => `<div id=app data-page='{"a":1,${' '.repeat(n)}"b":2}'></div>`, rule('div#app @data-page', 'json')],
  [(n) => `<table id=t>${n === 1 ? '<tr><td>a<tr><td>b' : '<tr><td>b<tr><td>a'}</table>`, rule('table#t', 'unordered')],
])('the suggested rule makes the pages match, and hides nothing else (%#)', (site, policy) => {
  expect(compare(site(1), site(2)).differences.map(({ suggestion }) => suggestion)).toEqual(policy.rules)
  expect(ruleSchema.parse(policy.rules[0])).toEqual(policy.rules[0])
  for (const outcome of [outcomeOf, maskedOutcomeOf])
    expect(outcome(page(site(1)), page(site(2)), policy)).toBe('match')
  expect(verdict(site(1), site(2).replace(/\b(?:us|x|a|id)\b(?!=)(?! id)/, 'other'), policy)).toBe('mismatch')
})

describe('selectors', () => {
  const bill = (when, total = '9.50', ad = '') =>
    `<table id=bill><tr><th>Made<td class=when><b>${when}</b><tr><th>Total<td>${total}</table>${ad}<input name=ref value="${when}">`

  test.each([
    'td.when',
    '#bill tr:first-child td',
    'table > tbody > tr > td:not(:contains("9.50"))',
    'TABLE#bill > tr[*] > td.when > b',
    'th:contains(Made) + td',
  ])('%s names a cell', (at) => {
    const policy = {
      rules: [at, 'input[name=ref]'].map((each) => ruleSchema.parse({ at: each, as: 'timestamp', within: '5s' })),
    }
    expect(verdict(bill(time(1)), bill(time(2)), policy)).toBe('match')
    expect(verdict(bill(time(1)), bill(time(9)), policy)).toBe('mismatch')
    expect(verdict(bill(time(1)), bill(time(2), '9.51'), policy)).toBe('mismatch')
    expect(compare(bill(time(1)), bill('never'), policy).differences[0]).toMatchObject({ kind: 'shape', rule: { at } })
  })

  test('a waiver accepts what it names and no more', () => {
    const [ad, error] = ['<div class=ad>Buy</div>', '<div class=error>Oops</div>']
    expect(verdict(bill(1), bill(1, '9.50', ad), waiver('.ad'))).toBe('waived')
    expect(verdict(bill(1, '9.50', ad), bill(1, '9.50', error), waiver('.ad'))).toBe('mismatch')
    expect(verdict(bill(1), bill(1, '9.50', ad), waiver('.ad', { kind: 'missing' }))).toBe('mismatch')
    expect(verdict(bill(1), bill(1, '9.50', ad), waiver('.ad', { expires: '2020-01-01' }))).toBe('mismatch')
    expect(verdict(bill(1), bill(1, '9.51'), waiver('#bill td', { tolerance: 0.01 }))).toBe('waived')
    expect(verdict(bill(1), bill(1, '9.52'), waiver('#bill td', { tolerance: 0.01 }))).toBe('mismatch')
    expect(verdict('<a href=a>1', '<a href=b>2', waiver('a @href'))).toBe('mismatch')
    expect(outcomeOf(json({ a: 1 }), json({ a: 2 }), waiver('*'))).toBe('value $.body.a')
  })

  test('a waiver of most of a page is broad', () => {
    const used = (at) => compare(bill(1), bill(1, '9.51'), waiver(at)).waivers
    expect(used('tr:last-child td')).toEqual([{ at: 'tr:last-child td', broad: false }])
    expect(used('#bill')).toEqual([{ at: '#bill', broad: true }])
  })

  test('rows in any order are paired by their key, and compared under the other rules', () => {
    const list = (ids, second) => `<ul>${ids.map((id) => `<li data-id=${id}>${time(second)}`).join('')}</ul>`
    const rules = [...rule('ul', 'unordered', { key: 'data-id' }).rules, ...rule('li', 'timestamp').rules]
    expect(verdict(list([1, 2, 3], 1), list([3, 1, 2], 2), { rules })).toBe('match')
    expect(verdict(list([1, 2, 3], 1), list([3, 1, 1], 2), { rules })).toBe('mismatch')
  })

  test.each([
    ['requestId', /JSONPath/],
    ['body.total', /JSONPath/],
    ['orders[*].fee', /JSONPath/],
    ['td[', /CSS selector/],
    ['td >', /each side/],
    ['tr:has(td)', /:has is not one of/],
    ['td ~ td', /only by a space/],
    ['td:nth-child(x)', /CSS selector/],
    ['script $.a[?(@.b)]', /cannot be read/],
  ])('%s is refused', (at, message) => {
    expect(ruleSchema.safeParse({ at, as: 'uuid' }).error?.issues[0]?.message).toMatch(message)
  })
})

describe('rules and waivers that were written for the text of a page', () => {
  const site = (n, total = 1) =>
    `<html>\n<form>${csrfField(token(n), 'seal')}</form>\n<p class='build'>build ${n}<br/></p>\n<p class=total>${total}</p>`
  const pattern = (at, source) => rule(at, 'pattern', { pattern: source }).rules[0]
  const rules = [pattern('$.body[*]', 'name="seal" value="\\w+"'), pattern('$.body', "'build'>build \\d+<br/>")]

  test('a pattern frees what it did, and a bug beside it is the only finding', () => {
    for (const outcome of [outcomeOf, maskedOutcomeOf]) {
      expect(outcome(page(site(1)), page(site(2)), { rules })).toBe('match')
      expect(outcome(page(site(1)), page(`\n\n${site(2)}`), { rules })).toBe('match')
      expect(outcome(page(site(1)), page(site(2, 2)), { rules })).toBe('value body > p.total')
    }
  })

  test('a pattern for a line that is a number frees no cell', () => {
    expect(verdict(site(1), site(1, 2), { rules: [pattern('$.body[*]', '\\d+')] })).toBe('mismatch')
  })

  test.each([waiver('$.body[3]'), waiver('$.body[*]'), waiver('$.body'), waiver('$.body', { kind: 'text' })])(
    '%j accepts a changed line, and is not needed for another spelling',
    (policy) => {
      expect(verdict(site(1), site(1, 2), policy)).toBe('waived')
      expect(verdict(site(1), site(1).replace('<p', '<P'), policy)).toBe('match')
    },
  )

  test('a waiver of one line accepts no other', () => {
    expect(verdict(site(1), site(1, 2), waiver('$.body[2]'))).toBe('mismatch')
  })
})

describe('retry', () => {
  const entries = [
    'Added a',
    'Changed b',
    'Added c',
    'Deleted a',
    'Changed b',
    'Changed b',
    'Added d',
    'Added e',
    'Deleted c',
  ]
  /** The newest entries after some writes. */
  const recent = (writes, shown, total = 1) =>
    page(
      `<p id=total>${total}</p><ul id=recent>${entries
        .slice(0, writes)
        .reverse()
        .slice(0, shown)
        .map((entry) => `<li><b>${entry.replace(' ', '</b> ')}`)
        .join('')}</ul>`,
    )
  const retried = ([legacy, candidate, freshLegacy, freshCandidate]) =>
    judgeRetry(judgeWith(), CONTEXT, { legacy, candidate }, { legacy: freshLegacy, candidate: freshCandidate })

  test('a list that changes again between the answers is not held against the candidate', () => {
    for (const shown of [3, 100]) {
      for (let start = 1; start < 6; start++) {
        for (const later of [
          [1, 1, 2],
          [1, 2, 2],
          [1, 2, 3],
          [2, 3, 3],
          [1, 3, 4],
          [2, 2, 3],
        ]) {
          const { verdict } = retried([0, ...later].map((writes) => recent(start + writes, shown)))
          expect(verdict, `${shown} ${start} ${later}`).not.toBe('mismatch')
        }
      }
    }
  })

  test('a bug beside such a list, or one that recurs in it, is', () => {
    const beside = retried([recent(3, 3), recent(4, 3, 2), recent(4, 3), recent(5, 3, 3)])
    expect(beside.differences.map(({ place }) => place)).toEqual(['p#total'])
    const wrong = (writes) => page(String(recent(writes, 9).body).replace('</b> c', '</b> C'))
    const within = retried([recent(3, 9), wrong(3), recent(4, 9), wrong(4)])
    expect(within.differences.map(({ place }) => place)).toEqual(['ul#recent > li[*]'])
  })
})
