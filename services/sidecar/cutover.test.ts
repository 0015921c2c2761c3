import { once } from 'node:events'
import { get } from 'node:http'
import { gunzipSync, gzipSync } from 'node:zlib'
import { request } from 'undici'
import { describe, expect, it, onTestFinished } from 'vitest'
import { parseOrigin } from '../../packages/model/traffic/origin.js'
import { gatewayParts } from '../../test/harness/captures.js'
import { type Handler, inParallel, startSystem } from '../../test/harness/system.js'
import { startSidecar } from './sidecar.js'

async function cutOver(onCandidate: Handler, cutover = {}, more = {}, options = (_: string) => ({})) {
  const legacy = await startSystem(() => 'legacy')
  const candidate = await startSystem(onCandidate)
  const settings = { cutover: { share: 1, ...cutover }, ...more }
  const parts = await gatewayParts({
    apis: [
      { name: 'GET /read', ...settings },
      { name: 'POST /write', ...settings },
      { name: 'POST /rpc find', when: { body: 'method', equals: 'find' }, mode: 'read', ...settings },
    ],
  })
  const origins = { legacy: parseOrigin(legacy.url, ''), candidate: parseOrigin(candidate.url, '') }
  const sidecar = await startSidecar({ ...parts, ...origins, ...options(candidate.url), host: '127.0.0.1', port: 0 })
  onTestFinished(async () => {
    legacy.close()
    candidate.close()
    await sidecar.close()
  })
  async function call(path: string, body?: string, headers = {}) {
    const response = await request(sidecar.url + path, { method: body ? 'POST' : 'GET', body, headers })
    return `${response.statusCode} ${(await response.body.text()).replaceAll('"', '').trim()}`
  }
  return { legacy, candidate, bus: parts.bus, url: sidecar.url, call }
}

const healthy = () => 'candidate'
const FAILURES: Record<string, Handler> = {
  'answers 500': (_, res) => res.writeHead(500).end('broken'),
  'resets the connection': (_, res) => void res.destroy(),
  'breaks off in the middle of its answer': (_, res) => void res.writeHead(200).write('half', () => res.destroy()),
  hangs: () => {},
}

describe('an API that is cut over', () => {
  it('is served by the candidate, reads and writes, with no replay mark', async () => {
    const { legacy, candidate, bus, call } = await cutOver(healthy, {}, { candidate: { addPrefix: '/v2' } })
    const large = 'x'.repeat(3_000_000)
    expect([await call('/read?a=1'), await call('/write', large), await call('/rpc', '{"method":"find"}')]).toEqual(
      Array(3).fill('200 candidate'),
    )
    expect(candidate.seen.map(({ url, body }) => `${url} ${body.length}`)).toEqual([
      '/v2/read?a=1 0',
      '/v2/write 3000000',
      '/v2/rpc 17',
    ])
    expect(JSON.stringify(candidate.seen.map(({ headers }) => headers))).not.toContain('understudy-replay')
    expect([await call('/rpc', '{"method":"other"}'), String(legacy.seen[0].body)]).toEqual([
      '200 legacy',
      '{"method":"other"}',
    ])
    await expect.poll(bus.skips).toEqual({
      'GET /read cutover': 1,
      'POST /write cutover': 1,
      'POST /rpc find cutover': 1,
      'POST /rpc unsafe-method': 1,
    })
  })

  it('keeps each user on one side, for reads and writes alike', async () => {
    const { call } = await cutOver(healthy, { share: 0.3, stickyBy: { cookie: 'user' } })
    const sides: string[] = []
    await inParallel(300, 8, async (n) => {
      const headers = { cookie: `user=${n}` }
      sides.push(
        await call('/read', undefined, headers).then(async (side) =>
          side === (await call('/write', 'x', headers)) ? side : 'split',
        ),
      )
    })
    expect(new Set(sides)).toEqual(new Set(['200 candidate', '200 legacy']))
    expect(sides.filter((side) => side === '200 candidate').length / 300).toBeCloseTo(0.3, 1)
  })

  it("does not send clients to the candidate's own address", async () => {
    const { url } = await cutOver(({ headers }, res) =>
      res.writeHead(302, { location: `http://${headers.host}//next?a=1` }).end(),
    )
    expect((await request(`${url}/read`)).headers.location).toBe('/next?a=1')
  })

  describe('is asked under its own name, and answers under the one that the client used', () => {
    const headers = { host: 'shop.example', origin: 'https://shop.example' }
    const page = (origin: string) =>
      `<a href="${origin}/a">é</a> "${origin.replaceAll('/', '\\/')}" ?next=${encodeURIComponent(`${origin}/b`)} ${origin}`

    it('in headers', async () => {
      const { url } = await cutOver(({ headers: { host, origin } }, res) =>
        res
          .writeHead(origin === `http://${host}` ? 302 : 403, {
            location: `https://sso.example/?back=${encodeURIComponent(`http://${host}/`)}`,
            link: `<http://${host}/2>; rel=next, <http://${host}1/other>`,
            'access-control-allow-origin': origin,
            'set-cookie': ['a=1; Domain=127.0.0.1; Path=/', 'b=1; Domain=.shop.example'],
          })
          .end(),
      )
      expect(await request(`${url}/write`, { method: 'POST', headers })).toMatchObject({
        statusCode: 302,
        headers: {
          location: 'https://sso.example/?back=https%3A%2F%2Fshop.example%2F',
          link: expect.stringMatching(/^<https:\/\/shop.example\/2>; rel=next, <http:\/\/127.0.0.1:\d+\/other>$/),
          'access-control-allow-origin': 'https://shop.example',
          'set-cookie': ['a=1; Path=/', 'b=1; Domain=.shop.example'],
        },
      })
    })

    const BODIES = {
      whole: [1, (res, body) => res.end(body)],
      compressed: [1, (res, body) => res.setHeader('content-encoding', 'gzip').end(gzipSync(body))],
      'in chunks of one byte': [
        1,
        (res, body) => [...body].reduce((_, byte) => res.write(Buffer.of(byte)), 0) && res.end(),
      ],
      large: [20_000, (res, body) => res.end(body)],
    }
    it.each(Object.keys(BODIES))('in a body that comes %s', async (kind) => {
      const [times, send] = BODIES[kind]
      const { url } = await cutOver(({ headers: { host } }, res) => {
        send(res.setHeader('content-type', 'text/html'), Buffer.from(`${page(`http://${host}`)} `.repeat(times).trim()))
      })
      for (const [method, path] of [
        ['GET', '/read'],
        ['POST', '/write'],
      ]) {
        const { body } = await request(url + path, { method, headers })
        expect((await body.text()) === `${page('https://shop.example')} `.repeat(times).trim()).toBe(true)
      }
    })

    it('and keeps every byte of a body that has no link to it, or is no text, or is for a Host with markup', async () => {
      const { url, candidate } = await cutOver((_, res) =>
        res.writeHead(200, { 'content-type': 'text/plain', 'content-encoding': 'gzip' }).end(gzipSync('127.0.0.1')),
      )
      const { body } = await request(`${url}/read`, { headers })
      expect(String(gunzipSync(await body.arrayBuffer()))).toBe('127.0.0.1')
      for (const [type, host] of [
        ['application/pdf', 'shop.example'],
        ['text/html', 'a"onload="x'],
      ]) {
        candidate.handler = (_, res) => res.setHeader('content-type', type).end(candidate.url)
        expect(await (await request(`${url}/read`, { headers: { host } })).body.text()).toBe(candidate.url)
      }
    })
  })

  it('streams events and large answers', async () => {
    const { url, call, candidate } = await cutOver(
      (_, res) => void res.writeHead(200, { 'content-type': 'text/event-stream' }).write('a'),
    )
    const [response] = await once(get(`${url}/read`), 'response')
    expect(String(await once(response, 'data'))).toBe('a')
    response.destroy()
    candidate.handler = (_, res) => res.end('x'.repeat(5_000_000))
    expect(await call('/read')).toHaveLength(5_000_004)
  })

  it('has its reads captured for comparison only if that is asked for', async () => {
    const { bus, call } = await cutOver(healthy, { compare: true })
    await call('/rpc', '{"method":"find"}')
    await call('/write', 'x')
    await expect.poll(bus.skips).toEqual({ 'POST /write cutover': 1 })
    const captured = {
      byCandidate: true,
      request: { body: Buffer.from('{"method":"find"}') },
      response: { body: Buffer.from('"candidate"') },
    }
    expect(bus.exchanges()).toMatchObject([captured])
  })

  it.each(Object.keys(FAILURES))(
    'falls back for a read, and never for a write, when the candidate %s',
    async (failure) => {
      const { legacy, candidate, bus, call } = await cutOver(FAILURES[failure], {
        maxLatencyMs: failure === 'hangs' ? 200 : 20_000,
      })
      expect([await call('/read'), await call('/rpc', '{"method":"find"}')]).toEqual(['200 legacy', '200 legacy'])
      expect(String(legacy.seen[1].body)).toBe('{"method":"find"}')
      const write = call('/write', 'x').catch(() => 'broke off')
      await expect.poll(() => candidate.asked('/write')).toHaveLength(1)
      if (failure === 'hangs') candidate.close()
      expect(await write).toMatch(/^(500 broken|502 Bad Gateway|broke off)$/)
      expect(legacy.asked('/write')).toEqual([])
      await expect.poll(() => Object.values(bus.skips())).toEqual([1, 1, 1])
      expect(bus.skips()).toMatchObject({ 'GET /read fell-back': 1 })
    },
  )

  it('falls back for a read whose verification is switched off', async () => {
    const { call } = await cutOver(FAILURES['answers 500'], {}, { verify: false })
    expect([await call('/read'), await call('/rpc', '{"method":"find"}'), await call('/write', 'x')]).toEqual([
      '200 legacy',
      '200 legacy',
      '500 broken',
    ])
  })

  it('sends legacy a write that never left, because the candidate is down', async () => {
    const { legacy, candidate, call } = await cutOver(healthy)
    candidate.close()
    expect([await call('/write', 'whole'), String(legacy.seen[0].body)]).toEqual(['200 legacy', 'whole'])
  })

  it('goes back to legacy after five faults, each API by itself', async () => {
    const { candidate, call } = await cutOver(({ method }, res) =>
      method === 'POST' ? res.writeHead(503).end() : 'candidate',
    )
    const answers: string[] = []
    await inParallel(7, 1, async () => answers.push(await call('/write', 'x')))
    expect(answers).toEqual([...Array(5).fill('503 '), '200 legacy', '200 legacy'])
    expect([candidate.seen.length, await call('/read')]).toEqual([5, '200 candidate'])
  })

  it.each([
    ['a 403', (_, res) => res.writeHead(403).end()],
    ['a redirect to a login page', (_, res) => res.writeHead(302, { location: '/login?next=/' }).end()],
  ])('goes back to legacy when every client gets %s, even if legacy was never seen', async (_, refuse) => {
    const { candidate, bus, call } = await cutOver(refuse)
    await inParallel(40, 1, () => Promise.all([call('/read'), call('/write', 'x')]))
    expect([candidate.asked('/read').length, candidate.asked('/write').length]).toEqual([24, 29])
    expect([await call('/read'), await call('/write', 'x')]).toEqual(['200 legacy', '200 legacy'])
    await expect.poll(bus.skips).toMatchObject({ 'GET /read cutover': 19, 'GET /read fell-back': 5 })
  })

  it('stays when legacy refuses the same reads', async () => {
    const { legacy, bus, call } = await cutOver(({ url }, res) =>
      url === '/read' ? 'candidate' : res.writeHead(400).end(),
    )
    legacy.handler = (_, res) => res.writeHead(400).end()
    await inParallel(100, 1, async () => expect(await call('/read?bad')).toBe('400 '))
    expect([legacy.seen.length, await call('/read')]).toEqual([4, '200 candidate'])
    await expect.poll(bus.skips).toEqual({ 'GET /read cutover': 101 })
  })

  it("stays when one client's writes are refused while the others are served", async () => {
    const { call } = await cutOver(({ body }, res) => (String(body) === 'bad' ? res.writeHead(400).end() : 'candidate'))
    await inParallel(5, 1, (n) => call('/write', 'x', { authorization: `user ${n}` }))
    await inParallel(60, 1, () => call('/write', 'bad', { authorization: 'careless' }))
    expect(await call('/write', 'x')).toBe('200 candidate')
  })

  it('is not served by a candidate that is sent credentials of its own', async () => {
    const { call } = await cutOver(
      healthy,
      {},
      { candidate: { headers: { authorization: { env: 'CANDIDATE_TOKEN' } } } },
    )
    expect(await call('/read')).toBe('200 legacy')
  })

  it('has no write served by the rehearsal-only instance, under whatever name', async () => {
    const rehearsals = (url: string) => ({
      rehearsals: {
        rehearsalOnly: parseOrigin(url.replace('127.0.0.1', 'localhost'), ''),
        target: { async close() {} },
      },
    })
    const { call } = await cutOver(healthy, {}, {}, rehearsals)
    expect([await call('/read'), await call('/write', 'x')]).toEqual(['200 candidate', '200 legacy'])
  })
})
