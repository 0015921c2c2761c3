import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { UnreadableError } from '../runtime/unreadable.js'
import { readPlainExchange } from './plain.js'

const read = (request: object = {}, response: object = {}, rest: object = {}, prefix = '') =>
  readPlainExchange(
    Buffer.from(
      prefix +
        JSON.stringify({
          at: '2027-01-02T09:00:00+09:00',
          request: { method: 'GET', url: '/a', ...request },
          response: { status: 200, body: '', ...response },
          ...rest,
        }),
    ),
  )

describe('a plain JSON exchange', () => {
  it('may give its time either way, and start with a byte order mark', () => {
    expect(read({}, {}, {}, '\uFEFF').at).toBe(Date.UTC(2027, 0, 2))
    expect(read({}, {}, { at: Date.UTC(2027, 0, 2) }).at).toBe(Date.UTC(2027, 0, 2))
  })

  it('may spell its time and numbers as loggers do', () => {
    for (const at of ['2027-01-02T09:00:00.000+0900', '2027-01-02 00:00:00Z', `${Date.UTC(2027, 0, 2)}`]) {
      expect(read({}, { status: '404' }, { at })).toMatchObject({ at: Date.UTC(2027, 0, 2), response: { status: 404 } })
    }
  })

  it('may give headers as a map or as pairs', () => {
    const flat = ['Accept', 'a', 'Accept', 'b', 'X-N', '1']
    expect(read({ headers: { Accept: ['a', 'b'], 'X-N': 1 } }).request.headers).toEqual(flat)
    expect(
      read({
        headers: [
          ['Accept', 'a'],
          ['Accept', 'b'],
          ['X-N', '1'],
        ],
      }).request.headers,
    ).toEqual(flat)
  })

  it('loses the host in its URL, and gains the escapes that it lacks', () => {
    const { request } = read({ method: 'get', url: 'https://elsewhere.example/가 b?x=%20#top' })
    expect(request).toMatchObject({ method: 'GET', url: '/%EA%B0%80%20b?x=%20' })
  })

  it('takes text as already decoded, and base64 as the bytes on the wire', () => {
    const headers = { 'Content-Type': 'text/plain; charset=EUC-KR', 'Content-Encoding': 'gzip' }
    expect(read({}, { headers, body: '가' }).response).toMatchObject({
      headers: ['Content-Type', 'text/plain; charset=utf-8'],
      body: Buffer.from('가'),
    })
    expect(read({}, { headers, bodyBase64: 'sKE=' }).response).toMatchObject({
      headers: Object.entries(headers).flat(),
      body: Buffer.of(0xb0, 0xa1),
    })
  })

  it('is refused with the field at fault, and none of its values', () => {
    expect(() => read({ url: 'secret' })).toThrow(/^request.url must be a path or an http\(s\) URL$/)
    expect(() => read({ headers: { a: 'secret\r\nb: 1' } })).toThrow(/^request.headers must/)
    expect(() => read({}, {}, { at: '2027-01-02 09:00' })).toThrow(/^at must be an ISO 8601 time with a zone/)
    expect(() => read({}, {}, { at: 1_800_000_000 })).toThrow(/^at must be/)
    expect(() => read({}, { body: undefined })).toThrow(/^response.body is required/)
  })

  it('fails in no other way, whatever it holds', () => {
    const property = fc.property(
      fc.jsonValue(),
      fc.constantFrom('url', 'headers', 'body', 'bodyBase64'),
      (value, key) => {
        try {
          expect(read({ [key]: value }).request.url).toMatch(/^\/[!-~]*$/)
        } catch (error) {
          expect(error).toBeInstanceOf(UnreadableError)
        }
      },
    )
    fc.assert(property, { seed: 1, numRuns: 500 })
  })
})
