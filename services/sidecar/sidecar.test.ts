import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { get, type ServerResponse } from 'node:http'
import { createServer } from 'node:https'
import { connect } from 'node:net'
import { request } from 'undici'
import { afterEach, describe, expect, it, vi } from 'vitest'
import WebSocket, { WebSocketServer } from 'ws'
import { listen } from '../../packages/http/listen.js'
import { parseOrigin } from '../../packages/model/traffic/origin.js'
import { replayMarker } from '../../packages/secret/replay-mark.js'
import { gatewayParts, keys } from '../../test/harness/captures.js'
import { type Handler, sendRaw, startSystem } from '../../test/harness/system.js'
import { selfSignedCertificate } from '../../test/servers/certificate.js'
import { startSidecar } from './sidecar.js'

const opened: { close(): unknown }[] = []
afterEach(async () => {
  for (const each of opened.splice(0)) await each.close()
})

async function proxied(handler?: Handler, { basePath = '', config = {}, ...options } = {}) {
  const legacy = await startSystem(handler)
  const parts = await gatewayParts({ apis: [{ name: 'GET /*' }, { name: 'POST /*', mode: 'read' }], ...config })
  const origin = parseOrigin(legacy.url + basePath, 'legacy')
  const sidecar = await startSidecar({ ...parts, ...options, legacy: origin, host: '127.0.0.1', port: 0 })
  opened.push(legacy, { close: () => sidecar.close() })
  const raw = (head: string, body = '') =>
    sendRaw(sidecar.url, `${head}\r\nHost: bank.example\r\nConnection: close\r\n\r\n${body}`)
  return { legacy, sidecar, bus: parts.bus, url: sidecar.url, raw }
}
const answerRaw =
  (bytes: string): Handler =>
  (_, res) =>
    void res.socket.end(bytes, 'latin1')

describe('the sidecar passes on', () => {
  it('the path, repeated headers and body bytes unchanged, under a base path', async () => {
    const { legacy, bus, raw } = await proxied(undefined, { basePath: '/base/' })
    await raw(
      'POST /a%2Fb//c/../%zz?x=%20&x=2 HTTP/1.1\r\nX-Twice: 1\r\nx-twice: caf\xe9\r\nContent-Length: 3',
      '\x00\xff\n',
    )
    const sent = {
      url: '/base/a%2Fb//c/../%zz?x=%20&x=2',
      body: Buffer.of(0, 255, 10),
      headers: { host: 'bank.example' },
    }
    expect(legacy.seen).toMatchObject([sent])
    expect(legacy.seen[0].rawHeaders.join('|')).toContain('X-Twice|1|x-twice|caf\xe9')
    await expect
      .poll(bus.exchanges)
      .toMatchObject([{ request: { url: '/a%2Fb//c/../%zz?x=%20&x=2', body: sent.body } }])
  })

  it("legacy's status line, headers and body unchanged, and adds none of its own", async () => {
    const answer =
      'HTTP/1.1 299 Fine\r\nSet-Cookie: a=1\r\nX-Odd-CASE: 1\r\nSet-Cookie: b=2\r\nContent-Length: 2\r\n' +
      'Connection: close, X-Hop\r\nX-Hop: 1\r\n\r\n\xfe\xff'
    const { raw } = await proxied(answerRaw(answer))
    expect(await raw('GET / HTTP/1.1')).toBe(answer)
  })

  it('a body that waits for 100 Continue', async () => {
    const { legacy, url } = await proxied()
    const socket = connect(Number(new URL(url).port), '127.0.0.1')
    socket.write('POST / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n')
    expect(String(await once(socket, 'data'))).toContain('100 Continue')
    socket.write('hi')
    expect(String(await once(socket, 'data'))).toContain('200 OK')
    socket.destroy()
    expect(legacy.seen[0].body.toString()).toBe('hi')
  })

  it('a request that offers HTTP/2, with its body', async () => {
    const { legacy, bus, raw } = await proxied()
    await raw(
      'POST / HTTP/1.1\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\nContent-Length: 2',
      'hi',
    )
    expect(legacy.seen[0].body.toString()).toBe('hi')
    await expect.poll(bus.exchanges).toHaveLength(1)
  })

  it("legacy's own Host, if asked to", async () => {
    const { legacy, raw } = await proxied(undefined, { rewriteHost: true })
    await raw('GET / HTTP/1.1')
    expect(legacy.seen[0].headers.host).toBe(new URL(legacy.url).host)
  })
})

it('the sidecar reaches legacy over TLS, under its own name, and only if it trusts the certificate', async () => {
  const legacy = createServer(selfSignedCertificate(), (req, res) => res.end(req.socket.servername))
  const { port } = new URL(await listen(legacy, { host: '127.0.0.1', port: 0 }, 'port'))
  const parts = await gatewayParts()
  const origin = parseOrigin(`https://localhost:${port}`, 'legacy')
  const sidecar = await startSidecar({ ...parts, legacy: origin, host: '127.0.0.1', port: 0 })
  opened.push(sidecar, legacy, { close: vi.unstubAllEnvs })
  const ask = () => sendRaw(sidecar.url, 'GET / HTTP/1.0\r\nHost: bank.example\r\n\r\n')
  expect(await ask()).toMatch(/^HTTP\/1.1 502/)
  vi.stubEnv('NODE_TLS_REJECT_UNAUTHORIZED', '0')
  expect(await ask()).toMatch(/^HTTP\/1.1 200.*\r\n\r\nlocalhost$/s)
  await expect.poll(parts.bus.exchanges).toMatchObject([{ response: { body: Buffer.from('localhost') } }])
})

describe('the sidecar streams and skips', () => {
  it('server-sent events, whose headers do not wait for the first event', async () => {
    let stream: ServerResponse
    const { bus, url } = await proxied((_, res) => {
      stream = res.writeHead(200, { 'content-type': 'text/event-stream' })
      res.flushHeaders()
    })
    const [response] = await once(get(url), 'response')
    stream.write('data: 1\n\n')
    expect(String(await once(response, 'data'))).toBe('data: 1\n\n')
    await expect.poll(bus.skips).toEqual({ 'GET /* stream': 1 })
    response.destroy()
    await expect.poll(() => stream.destroyed).toBe(true)
  })

  it('a WebSocket, and the refusal of one', async () => {
    const { legacy, bus, url } = await proxied()
    new WebSocketServer({ server: legacy.server, path: '/ws' }).on('connection', (ws) =>
      ws.on('message', (m) => ws.send(`${m}!`)),
    )
    const client = new WebSocket(`${url}/ws`)
    await once(client, 'open')
    client.send('hello')
    expect(String((await once(client, 'message'))[0])).toBe('hello!')
    client.close()
    expect(String(await once(new WebSocket(`${url}/elsewhere`), 'error'))).toContain('Unexpected server response: 400')
    await expect.poll(bus.skips).toEqual({ 'GET /* stream': 2 })
  })

  it('a body over the capture limit, whole in both directions', async () => {
    const large = randomBytes(3 * 2 ** 20)
    const { legacy, bus, url, sidecar } = await proxied(({ method }, res) => res.end(method === 'GET' ? large : 'ok'), {
      captureBytes: 2 ** 20,
    })
    expect(Buffer.from(await (await request(url)).body.arrayBuffer()).equals(large)).toBe(true)
    await (await request(url, { method: 'POST', body: large })).body.dump()
    expect(legacy.seen[1].body.equals(large)).toBe(true)
    await expect.poll(bus.skips).toEqual({ 'GET /* too-large': 1, 'POST /* too-large': 1 })
    await expect.poll(() => sidecar.stats().bufferedBytes).toBe(0)
    expect(bus.exchanges()).toEqual([])
  })
})

describe('the sidecar counts a request', () => {
  it('that legacy does not answer, with a 502 and no second try', async () => {
    const { legacy, bus, raw } = await proxied((_, res) => void res.destroy())
    expect(await raw('POST / HTTP/1.1\r\nContent-Length: 1', 'x')).toMatch(/^HTTP\/1.1 502/)
    await expect.poll(bus.skips).toEqual({ 'POST /* no-response': 1 })
    expect(legacy.seen).toHaveLength(1)
  })

  it('whose answer breaks off, and never passes the part for the whole', async () => {
    const { bus, url } = await proxied(answerRaw('HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\npart\r\n'))
    await expect(request(url).then(({ body }) => body.text())).rejects.toThrow()
    await expect.poll(bus.skips).toEqual({ 'GET /* no-response': 1 })
  })

  it('whose client leaves, and lets legacy know', async () => {
    let waiting: ServerResponse
    const { bus, url } = await proxied((_, res) => {
      waiting = res
    })
    const client = get(url).on('error', () => {})
    await expect.poll(() => waiting).toBeDefined()
    client.destroy()
    await expect.poll(bus.skips).toEqual({ 'GET /* aborted': 1 })
    await expect.poll(() => waiting.destroyed).toBe(true)
  })

  it("that forges the replay mark, and drops the client's own headers; a real replay is not counted", async () => {
    const { legacy, bus, raw } = await proxied()
    await raw(`GET /replayed HTTP/1.1\r\nX-Understudy-Replay: ${replayMarker(keys)()}`)
    await raw('GET /forged HTTP/1.1\r\nX-Understudy-Replay: 9999999999999.x\r\nX-UNDERSTUDY-OTHER: 1')
    await expect.poll(bus.exchanges).toMatchObject([{ request: { url: '/forged' } }])
    expect(JSON.stringify([legacy.seen[1], bus.exchanges()])).not.toMatch(/understudy/i)
  })
})

it('the sidecar finishes the requests under way when it closes, and publishes them', async () => {
  let waiting: ServerResponse
  const { bus, url, sidecar } = await proxied((_, res) => {
    waiting = res
  })
  const answer = request(url)
  await expect.poll(() => waiting).toBeDefined()
  opened.pop()
  const closed = sidecar.close()
  waiting.end('late')
  expect(await (await answer).body.text()).toBe('late')
  await closed
  expect(bus.exchanges()).toHaveLength(1)
})
