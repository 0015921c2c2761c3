import fc from 'fast-check'
import { expect, test } from 'vitest'
import { judgeWith, maskedOutcomeOf, outcomeOf } from '../../test/harness/judge.js'
import { CONTEXT, json, jwt, text, uuid } from '../../test/harness/responses.js'

const like = (pattern, at = '$.body[*]') => ({ rules: [{ at, as: 'pattern', pattern }] })
const page = (token, total) => text(`<h1>Bill</h1>\n<p>token=${token} total ${total}</p>\n`)

test.each([
  '.*token.*',
  '^.+token=.+$',
  '(?s).*token.*',
  '(.*)token(.*?)',
  '[\\s\\S]*token[^\\n]*',
  '(?:.|\\n)*token.{1,}',
  '[[:print:]]*token[[:print:]]*',
  '\\Qtoken\\E.*',
  'token=\\w+',
  '.*token=[a-z0-9]+.*',
])('the pattern %s frees a token and not the total beside it', (pattern) => {
  for (const at of ['$.body', '$.body[*]', '$..*']) {
    expect(outcomeOf(page('a1', '100.00'), page('b2', '100.00'), like(pattern, at))).toBe('match')
    expect(outcomeOf(page('a1', '100.00'), page('b2', '999.00'), like(pattern, at))).toBe('text $.body line 2')
    expect(outcomeOf(text('100.00 token=a'), text('999.00 token=a'), like(pattern, at))).toBe('text $.body line 1')
    expect(outcomeOf(text('token=a 100.00'), text('token=a 999.00'), like(pattern, at))).toBe('text $.body line 1')
  }
})

test.each(['<p>.*token.*</p>', '.*', '\\d+', '[\\d.]+', '\\w+', '\\S+'])('%s frees no total either', (pattern) => {
  expect(outcomeOf(page('a', '100.00'), page('a', '999.00'), like(pattern))).toBe('text $.body line 2')
})

test('a pattern that fits any number still frees a line that is one', () => {
  expect(outcomeOf(text('a\n17'), text('a\n18'), like('\\d+'))).toBe('match')
})

test('a rule for one line frees nothing on another, and one for the whole text may span lines', () => {
  expect(outcomeOf(text('n=1\nn=1'), text('n=2\nn=2'), like('n=\\d', '$.body[0]'))).toBe('text $.body line 2')
  expect(outcomeOf(text('a\nn:\n1'), text('a\nn:\n2'), like('n:\\s+\\d', '$.body'))).toBe('match')
})

test.each([
  [{ as: 'uuid' }, uuid(1), uuid(2), '0'],
  [{ as: 'timestamp', within: '5s' }, '2027-01-02 10:00:00', '2027-01-02 10:00:04', '2027-01-02 10:00:06'],
  [{ as: 'jwt' }, jwt({ sub: 1, jti: 'a' }), jwt({ sub: 1, jti: 'b' }), jwt({ sub: 2, jti: 'a' })],
  [{ as: 'pattern', pattern: 'O-\\d{4}' }, 'O-1234', 'O-5678', 'O-null'],
])('the rule %j frees its span, and is named when it is broken', (terms, ours, right, wrong) => {
  const rule = { at: '$.body', ...terms }
  const line = (value, total = 1) => text(`first\nat ${value}, total ${total}`)
  for (const outcome of [outcomeOf, maskedOutcomeOf]) {
    expect(outcome(line(ours), line(right), { rules: [rule] })).toBe('match')
    expect(outcome(line(ours), line(right, 2), { rules: [rule] })).toBe('text $.body line 2')
    expect(outcome(line(ours), line(wrong), { rules: [rule] })).toBe('text $.body line 2')
  }
  const broken = (legacy, candidate, at) => {
    const judge = judgeWith({ rules: [{ ...rule, at }] })
    const { differences } = judge.compare({ legacy, candidate, context: CONTEXT })
    return judge.sightings(differences, false).map((sighting) => sighting.rule)
  }
  expect(broken(line(ours), line(wrong), '$.body')).toEqual([rule])
  expect(broken(line(ours), line(right, 2), '$.body')).toEqual([undefined])
  expect(broken(json({ v: ours }), json({ v: wrong }), '$..v')).toEqual([{ ...rule, at: '$..v' }])
})

test('a masked value agrees inside a span, and is undecided where a pattern cannot be tried on it', () => {
  const [ours, theirs] = [page('k3j2h4g5f6d7s8a9', 1), page('0a9s8d7f6g5h4j3k', 1)]
  expect(maskedOutcomeOf(ours, theirs, like('.*token.*'))).toBe('match')
  expect(maskedOutcomeOf(ours, theirs, like('token=[a-z0-9]+'))).toBe('inconclusive')
  expect(maskedOutcomeOf(ours, page('0a9s8d7f6g5h4j3k', 2), like('token=[a-z0-9]+'))).toBe('text $.body line 2')
  expect(maskedOutcomeOf(ours, theirs, { rules: [{ at: '$.body', as: 'uuid' }] })).toBe('text $.body line 2')
})

test('texts match exactly when they are equal outside the spans', () => {
  const texts = fc
    .array(fc.constantFrom('id=1', 'id=22', 'id=', '1', '2', ' ', '\n'), { maxLength: 4 })
    .map((all) => all.join(''))
  const outside = (whole) => whole.replace(/id=\d+/g, '#')
  const holds = (a, b) => (outcomeOf(text(a), text(b), like('id=\\d+')) === 'match') === (outside(a) === outside(b))
  fc.assert(fc.property(texts, texts, holds), { seed: 2027, numRuns: 3000 })
})
