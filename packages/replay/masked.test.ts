import { gzipSync } from 'node:zlib'
import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { createComparator } from '../compare/comparator.js'
import type { Policy } from '../compare/policy.js'
import { createMasker } from '../mask/masker.js'
import type { Observation } from '../model/traffic/exchange.js'
import { exportExamples } from '../recording/export.js'
import { readPlainExchange } from '../recording/plain.js'
import type { MaskStamp } from '../recording/recorded.js'
import { maskedComparator, sendable } from './masked.js'

const KEY = Buffer.alloc(32, 1)
const masking = { add: ['$.body.name'], exempt: [] }
const masker = createMasker(masking, KEY)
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

function recorded(legacy: Observation, request = get()) {
  const example = { at: '2027-01-02T00:00:00.000Z', ...masker.evidence(request, legacy, legacy, []) }
  return readPlainExchange(Buffer.from(exportExamples([example])))
}

function judged(legacy: Observation, candidate: Observation, keys = [KEY], policy: Partial<Policy> = {}) {
  const { request, response, masked, at } = recorded(legacy)
  const compare = createComparator({ rules: [], waivers: [], ignoreHeaders: [], ...policy })
  const context = { request, at, legacyHosts: [], candidateHosts: [] }
  return maskedComparator(keys)(compare, masked as MaskStamp, response, candidate, context)
}
const verdict = (...args: Parameters<typeof judged>) => judged(...args).undecided ?? judged(...args).verdict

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
  })

  it('is never taken for equal without its secret, though other differences are still found', () => {
    for (const keys of [[], [Buffer.alloc(32, 2)]]) {
      expect(verdict(json(person), json(person), keys)).toBe('other-secret')
      expect(judged(json(person), json({ ...person, cash: 11 }), keys).differences).toMatchObject([
        { at: '$.body.cash' },
      ])
      expect(verdict(json({ cash: 1 }, 'set-cookie', 'sid=a'), json({ cash: 1 }, 'set-cookie', 'sid=b'), keys)).toBe(
        'match',
      )
    }
  })

  it('lets no rule vouch for a value that it cannot see', () => {
    const rules = [{ at: '$.body.token', as: 'pattern' as const, pattern: '.{3,}' }]
    const against = (token: string) => verdict(json({ token: 'abc' }), json({ token }), [KEY], { rules })
    expect(['abc', 'x', ''].map(against)).toEqual(['match', 'masked-value', 'mismatch'])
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

describe('a masked request', () => {
  const send = (request: ReturnType<typeof get>, settings = {}) =>
    sendable(recorded(json(1), request).request, settings)

  it('is not sent if its path, query or body is masked', () => {
    const requests = [
      get('/users/kim@example.com'),
      get('/a?api_key=k'),
      get(`/a?filter=${encodeURIComponent('{"pin":1}')}`),
      get('/a', [], '{"password":"p"}'),
    ]
    expect(requests.map((request) => send(request))).toEqual(requests.map(() => undefined))
  })

  it('goes without its masked headers, and names those that nothing replaces', () => {
    const request = get('/a', ['Authorization', 'Bearer t', 'Cookie', 'sid=1', 'Accept', '*/*'])
    expect(send(request, { headers: { cookie: null } })).toMatchObject({
      request: { headers: ['Accept', '*/*'] },
      withheld: ['authorization'],
    })
  })
})
