import { gzipSync } from 'node:zlib'
import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { judgeWith, MASK_KEY as KEY } from '../../test/harness/judge.js'
import { jwt } from '../../test/harness/responses.js'
import type { Observation } from '../model/traffic/exchange.js'
import { asWritten, exportExamples, readPlainExchange } from '../recording/plain.js'
import { compareWithKept, reviewExample } from './kept.js'

const masking = { add: ['$.body.name'], exempt: [] }
const get = (url = '/a', headers: string[] = [], body = '') => ({
  method: 'GET',
  url,
  headers,
  body: Buffer.from(body),
})
const json = (value: unknown, ...headers: string[]) => ({
  status: 200,
  headers: ['content-type', 'application/json', ...headers],
  body: Buffer.from(JSON.stringify(value)),
})

function recorded(legacy: Observation, rules = []) {
  const { kept, masked } = judgeWith({ masking, rules }).keep((masker) => masker.evidence(get(), legacy, legacy, []))
  return readPlainExchange(Buffer.from(exportExamples([{ at: '2027-01-02T00:00:00.000Z', ...kept, masked }])))
}

/** `before` are the rules that were in force when legacy was recorded. */
function judged(legacy: Observation, answer: Observation, keys = [KEY], { before = [], ...policy } = {}) {
  const { request, response, masked, at } = recorded(legacy, before)
  const context = { request, at, legacyHosts: [], candidateHosts: [] }
  const kept = { ...response, body: response.body.toString() }
  return compareWithKept(judgeWith(policy), { legacy: { kept, masked }, answer, context, keys, respell: asWritten })
}
const verdict = (...args: Parameters<typeof judged>) => judged(...args).reason ?? judged(...args).verdict

describe('a masked recording', () => {
  const person = { name: 'Kim', email: 'kim@example.com', pin: 1234, cash: 10 }

  it('matches exactly the answers that the real one would have', () => {
    const leaf = fc.oneof(fc.string(), fc.integer(), fc.emailAddress(), fc.constant(null))
    const value = fc.dictionary(fc.constantFrom('name', 'pin', 'memo', 'a@example.com'), fc.oneof(leaf, fc.array(leaf)))
    const property = fc.property(value, value, (ours, changes) => {
      const theirs = { ...ours, ...changes }
      expect(verdict(json(ours), json(ours))).toBe('match')
      expect(verdict(json(ours), json(theirs))).toBe(
        JSON.stringify(ours) === JSON.stringify(theirs) ? 'match' : 'mismatch',
      )
    })
    fc.assert(property, { seed: 1, numRuns: 300 })
  })

  it('shows a differing masked number as its token', () => {
    const token = expect.stringMatching(/^"\[secret#[a-z]{10}\]"$/)
    expect(judged(json(person), json({ ...person, pin: 1235 })).differences).toMatchObject([
      { at: '$.body.pin', legacy: token, candidate: token },
    ])
  })

  it('is not matched by a candidate that answers with the tokens themselves', () => {
    const legacy = json({ email: person.email })
    expect(verdict(legacy, recorded(legacy).response)).toBe('mismatch')
    const twice = json({ email: person.email, pin: 'x', again: 'x', otp: 'x' })
    const { otp } = JSON.parse(recorded(twice).response.body.toString())
    expect(verdict(twice, json({ email: person.email, pin: 'x', again: 'x', otp }))).toBe('mismatch')
  })

  it('is never taken for equal without its secret, though other differences are still found', () => {
    for (const keys of [[], [Buffer.alloc(32, 2)]]) {
      expect(verdict(json(person), json(person), keys)).toBe('other-secret')
      expect(judged(json(person), json({ ...person, cash: 11 }), keys).differences).toMatchObject([
        { at: '$.body.cash' },
      ])
      expect(
        verdict(json({ cash: 1 }, 'set-cookie', 'sid=k3j2h4g5'), json({ cash: 1 }, 'set-cookie', 'sid=0a9s8d7f'), keys),
      ).toBe('match')
    }
  })

  it('lets no rule vouch for a value that it cannot see', () => {
    const rules = [{ at: '$.body.token', as: 'pattern' as const, pattern: '.{3,}' }]
    const against = (token: string) => verdict(json({ token: 'abc' }), json({ token }), [KEY], { rules })
    expect(['abc', 'x', ''].map(against)).toEqual(['match', 'masked-value', 'mismatch'])
  })

  it('is judged by a rule that was tried on its real values', () => {
    const rules = [{ at: '$.body.token', as: 'pattern', pattern: '.{3,}' }]
    const against = (token: string) => verdict(json({ token: 'abc' }), json({ token }), [KEY], { rules, before: rules })
    expect(['xyz', 'x'].map(against)).toEqual(['match', 'mismatch'])
  })

  it('tells how two masked times are written, but not how far apart they are', () => {
    const against = (name: string, within?: string) =>
      verdict(json({ name: '2027-01-01T00:00:00Z' }), json({ name }), [KEY], {
        rules: [{ at: '$.body.name', as: 'timestamp', within }],
      })
    expect(against('2027-01-01T00:00:01Z')).toBe('match')
    expect(against('2027-01-01 00:00:01')).toBe('mismatch')
    expect(against('2027-01-01T00:00:01Z', '5s')).toBe('masked-value')
  })

  it('knows a value that only one side masked, for the field beside it', () => {
    const against = (displayName: string) =>
      judged(json({ displayName: 'Zarbeck', email: null }), json({ displayName })).differences.map(({ at }) => at)
    expect(against('Zarbeck')).toEqual(['$.body.email'])
    expect(against('Zarbek')).toEqual(['$.body.displayName', '$.body.email'])
  })

  it('says how two masked values differ', () => {
    const contrast = (name: string) => judged(json({ name: 'Kim Lee' }), json({ name })).differences[0].contrast
    expect(['KIM LEE', 'KimLee', 'Kim Park', 'Kim 007', 'Kim Loo'].map(contrast)).toEqual([
      'only the letter case differs',
      'only spacing or punctuation differs',
      'the lengths differ',
      'the formats differ',
      'another value of the same length and format',
    ])
  })

  it('is judged by a pattern for a whole link in which only the token is masked', () => {
    const rules = ['$.body.link', '$.headers.location'].map((at) => ({
      at,
      as: 'pattern',
      pattern: '/reset/[a-z0-9]{10}',
    }))
    const linking = (link: string) => json({ link }, 'location', link)
    const against = (link: string) =>
      verdict(linking('/reset/q7wx1111zz'), linking(link), [KEY], { rules, before: rules })
    expect(['/reset/k2mp5555aa', '/reset/k2mp5555', '/verify/k2mp5555aa'].map(against)).toEqual([
      'match',
      'mismatch',
      'mismatch',
    ])
  })

  it('compares a binary body by its hash, whatever its compression', () => {
    const image = (...bytes: number[]) => ({
      status: 200,
      headers: ['content-type', 'image/png'],
      body: Buffer.of(...bytes),
    })
    const packed = {
      status: 200,
      headers: [...image().headers, 'content-encoding', 'gzip'],
      body: gzipSync(Buffer.of(0, 255)),
    }
    expect(verdict(image(0, 255), packed)).toBe('match')
    expect(verdict(image(0, 255), packed, [])).toBe('other-secret')
    expect(judged(image(0, 255), image(0, 254)).differences).toMatchObject([
      { kind: 'bytes', at: '$.body', legacy: expect.stringMatching(/^"\[binary:\w+\] 2 bytes"$/) },
    ])
  })

  it('keeps header bytes and charsets apart', () => {
    const named = (name: string) => ({
      status: 200,
      headers: ['content-type', 'text/plain; charset=euc-kr', 'x-name', name],
      body: Buffer.of(0xb0, 0xa1),
    })
    for (const name of ['\xe9', '\xea\xb0\x80', '\xc2\x85']) expect(verdict(named(name), named(name))).toBe('match')
    expect(verdict(named('\xe9'), named('\xe8'))).toBe('mismatch')
  })
})

describe('without its secret, a recording is undecided', () => {
  it('if a secret stands beside a session id, if a waiver was needed, and if its cookie is a JWT', () => {
    const withCookie = (value, body = {}) => json(body, 'set-cookie', `sid=${value}`)
    expect(verdict(withCookie('k3j2h4g5', { pin: 1 }), withCookie('k3j2h4g5', { pin: 2 }), [])).toBe('other-secret')
    expect(verdict(json({ pin: 1, cash: 1 }), json({ pin: 1, cash: 2 }), [])).toBe('mismatch')
    const withTwo = (sub) => json({}, 'set-cookie', 'sid=k3j2h4g5', 'set-cookie', `jwt=${jwt({ sub })}`)
    expect(verdict(withTwo(1), withTwo(2), [])).toBe('other-secret')
    const waivers = [{ at: '$.body.cash' }]
    expect(verdict(json({ pin: 1, cash: 1 }), json({ pin: 2, cash: 2 }), [], { waivers })).toBe('other-secret')
    expect(verdict(withCookie(jwt({ sub: 1 })), withCookie(jwt({ sub: 2 })), [])).toBe('other-secret')
  })
})

it('an example that is judged again keeps the differences of its response and of its rows', () => {
  const judge = judgeWith()
  const fee = { kind: 'value', at: '$.rows.t[0].fee', place: '$.rows.t[*].fee', legacy: '1', candidate: '2' }
  const { kept, masked } = judge.keep((masker) => masker.evidence(get(), json(1), json(2), [fee]))
  const { differences } = reviewExample(judge, { ...kept, masked, at: '2027-01-02T00:00:00Z' }, 0)
  expect(differences.map(({ at }) => at)).toEqual(['$.body', '$.rows.t[0].fee'])
})
