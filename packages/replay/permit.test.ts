import { describe, expect, it } from 'vitest'
import { judgeWith } from '../../test/harness/judge.js'
import { createDirectory } from '../apis/directory.js'
import { requestOf } from '../judge/kept.js'
import { snapshotOf } from '../model/settings/snapshot.js'
import { parseOrigin } from '../model/traffic/origin.js'
import { deriveKeys } from '../secret/keys.js'
import { replayer } from './permit.js'

const replayOf = replayer(deriveKeys('a secret that only the tests use'), parseOrigin('http://candidate:3000', ''))
const get = (url = '/a', headers: string[] = [], body = '') => ({
  method: 'GET',
  url,
  headers,
  body: Buffer.from(body),
})

function send(request, config = {}, options = {}) {
  const directory = createDirectory(snapshotOf(config, true))
  return replayOf(directory, directory.settle(request, 200), request, options)
}

it('gives a read with the replay mark', () => {
  expect(send(get())).toMatchObject({ method: 'GET', path: '/a', headers: ['x-understudy-replay', expect.any(String)] })
})

it('gives the candidate its own Origin, and legacy the one that it had', () => {
  const request = get('/a', ['Host', 'shop.example', 'Origin', 'http://shop.example'])
  expect(send(request).headers.slice(0, -2)).toEqual(['Origin', 'http://candidate:3000'])
  expect(send(request, {}, { toLegacy: {} }).headers.slice(0, -2)).toEqual(['Origin', 'http://shop.example'])
})

it.each([
  ['paused', get(), { paused: true }],
  ['off', get(), { apis: [{ name: 'GET /a', mode: 'off' }] }],
  ['off', get(), { apis: [{ name: 'GET /a', mode: 'write' }] }],
  ['unsafe-method', { ...get(), method: 'POST' }, {}],
  ['unsafe-method', get('/a?_method=DELETE'), {}],
  ['no-credentials', get(), { defaults: { candidate: { headers: { authorization: { env: 'CANDIDATE_UNSET' } } } } }],
])('refuses a request as %s', (reason, request, config) => {
  expect(send(request, config)).toMatchObject({ reason })
})

describe('a masked request', () => {
  const sendMasked = (request, to = {}) =>
    send(requestOf(judgeWith().masker.request(request)), { defaults: { candidate: to } }, { masked: true })

  it('is not sent if its path, query or body is masked', () => {
    const requests = [
      get('/users/kim@example.com'),
      get('/a?api_key=k'),
      get(`/a?filter=${encodeURIComponent('{"pin":1}')}`),
      get('/a', [], '{"password":"p"}'),
    ]
    expect(requests.map((request) => sendMasked(request).reason)).toEqual(requests.map(() => 'masked-request'))
  })

  it('goes without its masked headers, and names those that nothing replaces', () => {
    const request = get('/a', ['Authorization', 'Bearer t', 'Cookie', 'sid=1', 'Accept', '*/*'])
    expect(sendMasked(request, { headers: { cookie: null } })).toMatchObject({
      headers: ['Accept', '*/*', 'x-understudy-replay', expect.any(String)],
      withheld: ['authorization'],
    })
  })
})
