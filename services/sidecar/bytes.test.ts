import { once } from 'node:events'
import { networkInterfaces } from 'node:os'
import { setTimeout as sleep, setImmediate as tick } from 'node:timers/promises'
import fc from 'fast-check'
import { describe, expect, it, onTestFinished } from 'vitest'
import { parseOrigin } from '../../packages/model/traffic/origin.js'
import { gatewayParts } from '../../test/harness/captures.js'
import { connectTo, cut, cuts, exchanges, type Peer, startRawServer } from '../../test/harness/http-bytes.js'
import { inParallel, startSystem } from '../../test/harness/system.js'
import { startSidecar } from './sidecar.js'

const GET = 'GET /me HTTP/1.1\r\nHost: shop.test\r\n\r\n'
const OK = 'HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok'
const NEW = 'POST /new HTTP/1.1\r\nHost: a\r\n'
const APIS = [
  ...['GET', 'HEAD', 'POST'].map((method) => ({ name: `${method} /*`, mode: 'read' })),
  { name: 'POST /new', cutover: { share: 1 } },
]

/** A sidecar before a legacy whose every byte the test writes. `POST /new` is cut over. */
async function relayed({ apis = APIS, ...options } = {}) {
  const legacy = await startRawServer()
  const candidate = await startSystem(({ body }, res) => res.end(`new ${body}`))
  const parts = await gatewayParts({ apis, defaults: { maxPerSecond: 100_000 } })
  const origins = { legacy: parseOrigin(legacy.url, ''), candidate: parseOrigin(candidate.url, '') }
  if (options.proxyProtocol) options.proxyProtocol = Number(origins.legacy.port)
  const sidecar = await startSidecar({ ...parts, ...origins, host: '127.0.0.1', port: 0, ...options })
  const clients: Peer[] = []
  onTestFinished(async () => {
    for (const { socket } of clients) socket.destroy()
    legacy.close()
    candidate.close()
    await sidecar.close()
  })
  function client(request: string, connecting = {}) {
    const peer = connectTo(sidecar.url, connecting)
    clients.push(peer)
    peer.send(request)
    return peer
  }
  /** One exchange on a new connection, which both ends must see unchanged. */
  async function exchange(request = GET, answer = OK) {
    const [near, far] = [client(request), await legacy.accept()]
    expect(await far.receive(request.length)).toBe(request)
    far.send(answer)
    expect(await near.receive(answer.length)).toBe(answer)
    return [near, far]
  }
  return { legacy, candidate, sidecar, bus: parts.bus, client, exchange }
}

it('both ends see the bytes that they would without a sidecar, and what is captured is what was sent', async () => {
  const { legacy, sidecar, bus } = await relayed({ apis: APIS.slice(0, 3) })
  const expected = []
  async function drip({ socket }: Peer, pieces: Buffer[]) {
    for (const piece of pieces) await tick(socket.write(piece))
  }
  const property = fc.asyncProperty(exchanges, cuts, fc.boolean(), async (all, at, isPipelined) => {
    const requests = all.map(({ request }) => request)
    const answers = all.map(({ answer }) => answer)
    async function play(url: string) {
      const near = connectTo(url)
      let far: Peer
      for (let i = 0; i < all.length; i++) {
        if (!isPipelined || i === 0) await drip(near, cut(isPipelined ? requests.join('') : requests[i], at))
        far ??= await legacy.accept()
        await far.receive(requests.slice(0, isPipelined ? all.length : i + 1).join('').length)
        await drip(far, cut(answers[i], at))
        await near.receive(answers.slice(0, i + 1).join('').length)
      }
      near.socket.end()
      const farEnd = await far.ended
      far.socket.end()
      return [farEnd, await near.ended, far.received, near.received]
    }
    const straight = await play(legacy.url)
    expect(await play(sidecar.url)).toEqual(straight)
    expected.push(...all.map(({ captured }) => captured))
  })
  await fc.assert(property, { seed: 14, numRuns: Number(process.env.RUNS ?? 80) })
  await expect.poll(() => [bus.exchanges().length, bus.skips()]).toEqual([expected.length, {}])
  bus.batches.sort((a, b) => a.sequence - b.sequence)
  expect(bus.exchanges().map(({ request, response }) => ({ request, response }))).toEqual(expected)
})

it('never mixes the large answers of clients that read at different speeds, nor their captures', async () => {
  const bodies = Array.from({ length: 60 }, (_, n) => Buffer.alloc(20_000 + (n % 6) ** 4 * 9000, `answer ${n};`))
  const legacy = await startSystem(({ url }, res) => {
    const body = bodies[Number(url.split('=')[1])]
    // Two writes make it chunked.
    if (body.length % 7 < 3) res.write(body.subarray(0, 17_000))
    res.end(body.subarray(res.headersSent ? 17_000 : 0))
  })
  const apis = [{ name: 'GET /kept' }, { name: 'GET /passed', ratio: 0 }]
  const parts = await gatewayParts({ apis })
  const options = { legacy: parseOrigin(legacy.url, ''), host: '127.0.0.1', port: 0, bufferBytes: 2 ** 28 }
  const sidecar = await startSidecar({ ...parts, ...options })
  onTestFinished(() => sidecar.close().then(legacy.close))
  const isAnswer = (n, body) => bodies[n].equals(Buffer.from(body))
  await inParallel(bodies.length, 8, async (n) => {
    const response = await fetch(`${sidecar.url}/${n % 5 ? 'kept' : 'passed'}?n=${n}`)
    await sleep((n % 4) * 40)
    expect(isAnswer(n, await response.arrayBuffer())).toBe(true)
  })
  await expect.poll(() => parts.bus.exchanges().length).toBe(48)
  for (const { request, response } of parts.bus.exchanges())
    expect(isAnswer(Number(request.url.split('=')[1]), response.body)).toBe(true)
})

describe("an old server's answer", () => {
  const answer = (headers: string, body = 'ok') => `HTTP/1.1 200 OK\r\n${headers}\r\n\r\n${body}`
  const SIZED = ['Content-Length', '2']
  const CHUNKED = ['Transfer-Encoding', 'chunked']

  it('is served unchanged and captured, if a browser would take it', async () => {
    const { bus, exchange } = await relayed()
    const cases = [
      [OK.replace('OK', 'Trouv\xe9'), SIZED],
      [OK.replace('OK', Buffer.from('성공').toString('latin1')), SIZED],
      [OK.replace(' OK', ''), SIZED],
      [OK.replaceAll('\r', ''), SIZED],
      [answer('Content-Length: 2\r\nServed By: box'), SIZED],
      [answer('Content-Length : 2\r\nSet-Cookie\t: a=1'), [...SIZED, 'Set-Cookie', 'a=1']],
      [answer('Content-Length: 2\r\nSet-Cookie: a=\x01b'), [...SIZED, 'Set-Cookie', 'a=\x01b']],
      [answer('Content-Length: 2\r\nX-Note: a\r\n b'), [...SIZED, 'X-Note', 'a b']],
      [answer('Content-Length: 2\r\nContent-Length: 2'), [...SIZED, ...SIZED]],
      [answer('Content-Length: 2, 2'), ['Content-Length', '2, 2']],
      [answer('Content-Length: 2\r\nTransfer-Encoding: chunked', '2\r\nok\r\n0\r\n\r\n'), [...SIZED, ...CHUNKED]],
      [answer('Transfer-Encoding: chunked', '2   \r\nok\r\n0000000000000000\r\n\r\n'), CHUNKED],
      [answer('Transfer-Encoding: chunked', '2\nok\n0\n\n'), CHUNKED],
    ]
    for (const [bytes] of cases) await exchange(GET, bytes)
    const captured = cases.map(([, headers]) => ({ status: 200, headers, body: Buffer.from('ok') }))
    await expect.poll(() => bus.exchanges().length).toBe(cases.length)
    bus.batches.sort((a, b) => a.sequence - b.sequence)
    expect(bus.exchanges().map(({ response }) => response)).toEqual(captured)
  })

  it('is served unchanged and counted, with the rest of its connection, if it cannot be read', async () => {
    const { bus, exchange } = await relayed()
    const cases = [
      '<html>',
      answer('Content-Length: 2\r\nContent-Length: 3'),
      answer('Content-Length: -2'),
      answer('Transfer-Encoding: chunked', 'zz\r\n'),
      answer(`Content-Length: 2\r\nX-Long: ${'x'.repeat(70_000)}`),
    ]
    for (const bytes of cases) {
      const [near, far] = await exchange(GET, bytes)
      near.send(GET)
      expect(await far.receive(2 * GET.length)).toBe(GET + GET)
    }
    await expect.poll(bus.skips).toEqual({ 'GET /* malformed': 2 * cases.length })
    expect(bus.exchanges()).toEqual([])
  })

  it('that ends with the connection is whole after a close, and not after a reset', async () => {
    const { bus, exchange } = await relayed()
    const [closed, closing] = await exchange('GET / HTTP/1.0\r\n\r\n', 'HTTP/1.0 200 OK\r\n\r\nall')
    const [reset, resetting] = await exchange('GET / HTTP/1.0\r\n\r\n', 'HTTP/1.0 200 OK\r\n\r\npart')
    closing.socket.end()
    resetting.socket.resetAndDestroy()
    expect([await closed.ended, await reset.ended]).toEqual(['end', 'ECONNRESET'])
    await expect.poll(bus.skips).toEqual({ 'GET /* no-response': 1 })
    expect(bus.exchanges()).toMatchObject([{ response: { body: Buffer.from('all') } }])
  })

  it('may have trailers for an HTTP/1.0 client', async () => {
    const { exchange } = await relayed()
    await exchange('GET / HTTP/1.0\r\n\r\n', answer('Transfer-Encoding: chunked', '2\r\nok\r\n0\r\nX-Sum: 9\r\n\r\n'))
  })
})

describe("a client's connection", () => {
  it('shares none of legacy with another, so a sign-in on it stays its own', async () => {
    const { legacy, exchange } = await relayed()
    const signIn = GET.replace('\r\n\r\n', '\r\nAuthorization: NTLM ada\r\n\r\n')
    const [near, far] = await exchange(signIn)
    await exchange(GET, 'HTTP/1.1 401 No\r\nContent-Length: 0\r\n\r\n')
    near.send(GET)
    expect([await far.receive(signIn.length + GET.length), legacy.peers.length]).toEqual([signIn + GET, 2])
  })

  it('may carry unescaped EUC-KR and UTF-8 in a URL', async () => {
    const { bus, exchange } = await relayed()
    const urls = ['/search?q=\xc7\xd1\xb1\xdb', '/search?q=\xed\x95\x9c\xea\xb8\x80']
    for (const url of urls) await exchange(GET.replace('/me', url))
    await expect.poll(() => bus.exchanges().map(({ request }) => request.url)).toEqual(urls)
  })

  it('gets its answer after it has half-closed, from legacy or from the candidate', async () => {
    const { legacy, bus, client } = await relayed()
    const near = client('POST /old HTTP/1.1\r\nContent-Length: 1\r\n\r\nx')
    const cutOver = client(`${NEW}Content-Length: 1\r\n\r\nx`)
    for (const { socket } of [near, cutOver]) socket.end()
    const far = await legacy.accept()
    expect(await far.ended).toBe('end')
    far.socket.end(OK)
    await Promise.all([near.ended, cutOver.ended])
    expect([near.received, cutOver.received]).toEqual([OK, expect.stringMatching(/\r\n\r\nnew x$/)])
    await expect.poll(bus.exchanges).toHaveLength(1)
  })

  it('is closed when legacy closes a used one, as in a reload, even under a request: that is no 502', async () => {
    const { bus, exchange } = await relayed()
    const [idle, idleFar] = await exchange()
    const [asking, askingFar] = await exchange()
    asking.send(GET)
    await askingFar.receive(2 * GET.length)
    idleFar.socket.destroy()
    askingFar.socket.resetAndDestroy()
    await Promise.all([idle.ended, asking.ended])
    expect([idle.received, asking.received]).toEqual([OK, OK])
    await expect.poll(bus.skips).toEqual({ 'GET /* no-response': 1 })
  })

  it('gets a 502 if legacy is down, but is still served by the candidate', async () => {
    const { legacy, bus, client } = await relayed()
    legacy.close()
    const near = client(`${NEW}\r\n${GET}`)
    await near.ended
    expect(near.received).toMatch(/^HTTP\/1.1 200 OK.*new HTTP\/1.1 502 .*Length: 12\r\n.*\nBad Gateway\n$/s)
    await expect.poll(bus.skips).toEqual({ 'POST /new cutover': 1, 'GET /* no-response': 1 })
  })

  it('becomes a tunnel after CONNECT, which each side can half-close', async () => {
    const { exchange } = await relayed()
    const [near, far] = await exchange('CONNECT a:1 HTTP/1.1\r\n\r\n', 'HTTP/1.1 200 OK\r\n\r\n')
    far.socket.end('bye')
    await near.ended
    near.socket.end(`${NEW}\r\n`)
    await far.ended
    expect([near.received, far.received].map((text) => text.replace(/.*?\r\n\r\n/s, ''))).toEqual(['bye', `${NEW}\r\n`])
  })

  it.each(['upload', 'download'])('holds up the sender of the %s that is not read', async (direction) => {
    const { exchange } = await relayed()
    const head = `Content-Length: ${2 ** 40}\r\n\r\n`
    const ends = await exchange(`POST / HTTP/1.1\r\n${head}`, `HTTP/1.1 200 OK\r\n${head}`)
    const [{ socket: sender }, { socket: reader }] = direction === 'upload' ? ends : ends.toReversed()
    reader.pause().removeAllListeners('data')
    const mebibyte = Buffer.alloc(2 ** 20)
    let sent = 0
    // Once nothing has moved in 200 turns of the event loop, the buffers on the way are full.
    for (let still = 0; still < 200 && sent < 256; still++, await tick()) {
      if (sender.writableLength > 0) continue
      sender.write(mebibyte)
      sent++
      still = 0
    }
    expect(sent).toBeLessThan(128)
    await Promise.all([once(sender, 'drain'), reader.resume()])
  })
})

describe('where an API is cut over', () => {
  const AMBIGUOUS = [
    `${NEW}Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n`,
    `${NEW}Content-Length: 1\r\nContent-Length: 1\r\n\r\nx`,
    `${NEW}Content-Length : 1\r\n\r\nx`,
    `${NEW}Transfer-Encoding:\r\n chunked\r\n\r\n0\r\n\r\n`,
    `${NEW}Transfer-Encoding: identity\r\n\r\n`,
    `${NEW}Transfer-Encoding: chunked\r\n\r\n1 \r\nx\r\n0\r\n\r\n`,
    `${NEW}Transfer-Encoding: chunked\r\n\r\n1\r\nx\n0\r\n\r\n`,
    `${NEW.replaceAll('\r', '')}\n`,
  ]

  it('a request with ambiguous framing goes to legacy alone, and so does all that follows it', async () => {
    const { candidate, bus, exchange } = await relayed()
    for (const request of AMBIGUOUS) await exchange(`${request}${NEW}\r\n`, OK + OK)
    await exchange(`${NEW}Content-Length: +1\r\n\r\nx${NEW}\r\n`)
    const total = () => Object.values(bus.skips()).reduce((sum, count) => sum + count, 0)
    await expect.poll(total).toBe(2 * AMBIGUOUS.length + 1)
    expect([candidate.seen, bus.exchanges()]).toEqual([[], []])
  })

  it('pipelined answers keep their order, and legacy may close the connection that has fallen idle', async () => {
    const { legacy, client } = await relayed()
    const near = client(`${GET}${NEW}Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n`)
    const first = await legacy.accept()
    first.send(OK)
    await expect.poll(() => near.received).toMatch(/^HTTP.*okHTTP.*new x$/s)
    first.socket.end()
    await first.ended
    near.send(GET)
    const second = await legacy.accept()
    await second.receive(GET.length)
    second.send(OK)
    await expect.poll(() => near.received).toMatch(/new xHTTP.*ok$/s)
    expect([first.received, second.received]).toEqual([GET, GET])
  })

  it.skipIf(process.platform !== 'linux')(
    'the candidate does not take one client for another, by sign-in or by address',
    async () => {
      const { candidate, client } = await relayed()
      candidate.handler = ({ headers }, res) => {
        res.socket.user ??= headers.authorization
        res.end(`${res.socket.user} ${res.socket.remoteAddress}.`)
      }
      const answered = (peer: Peer, ending: RegExp) => expect.poll(() => peer.received).toMatch(ending)
      const first = client(`${NEW}Authorization: NTLM ada\r\n\r\n`)
      await answered(first, /NTLM ada 127.0.0.1.$/)
      await answered(client(`${NEW}\r\n`), /undefined 127.0.0.1.$/)
      await answered(client(`${NEW}\r\n`, { localAddress: '127.0.0.9' }), /undefined 127.0.0.9.$/)
      first.send(`${NEW}\r\n`)
      await answered(first, /NTLM ada.*NTLM ada/s)
    },
  )

  it('a held request gets its 100 Continue, and an HTTP/1.0 client gets no chunks', async () => {
    const { candidate, client } = await relayed()
    const near = client(`${NEW}Expect: 100-continue\r\nContent-Length: 1\r\n\r\n`)
    expect(await near.receive(1)).toBe('HTTP/1.1 100 Continue\r\n\r\n')
    near.send('x')
    await expect.poll(() => near.received).toMatch(/new x$/)
    candidate.handler = (_, res) => void res.write('a', () => res.end('b'))
    const old = client('POST /new HTTP/1.0\r\nConnection: keep-alive\r\n\r\n')
    await old.ended
    expect(old.received).toMatch(/Connection: close\r\n\r\nab$/)
  })
})

describe("legacy learns a client's address", () => {
  const outward = Object.values(networkInterfaces())
    .flat()
    .find(({ internal, family }) => !internal && family === 'IPv4')?.address

  it.skipIf(process.platform !== 'linux').each([
    ['127.0.0.1', {}, '127.0.0.1'],
    ['127.0.0.9', {}, '127.0.0.9'],
    ['127.0.0.9', { loopbackSource: true }, '127.0.0.1'],
  ])('from the source of its connection: %s with %j is %s', async (localAddress, options, seen) => {
    const { legacy, client } = await relayed(options)
    client(GET, { localAddress })
    expect((await legacy.accept()).socket.remoteAddress).toBe(seen)
  })

  it.skipIf(!outward)('so that a remote client does not come from loopback', async () => {
    const { legacy, client } = await relayed({ host: outward })
    client(GET)
    expect((await legacy.accept()).socket.remoteAddress).toBe(outward)
  })

  it('from the PROXY protocol', async () => {
    const { legacy, client } = await relayed({ proxyProtocol: true })
    const { socket } = client(GET)
    const far = await legacy.accept()
    await expect
      .poll(() => far.received)
      .toBe(`PROXY TCP4 127.0.0.1 127.0.0.1 ${socket.localPort} ${socket.remotePort}\r\n${GET}`)
  })

  it('from X-Forwarded-For, which no malformed request or upgrade can get around', async () => {
    const { legacy, bus, client } = await relayed({ forwardedFor: true })
    client('GET / HTTP/1.1\r\nx-forwarded-for: 10.0.0.1\r\nUpgrade: h2c\r\n\r\n')
    const far = await legacy.accept()
    await expect.poll(() => far.received).toBe('GET / HTTP/1.1\r\nX-Forwarded-For: 10.0.0.1, 127.0.0.1\r\n\r\n')
    for (const request of ['GET / HTTP/1.1\nX-Forwarded-For: 10.0.0.1\n\n', 'CONNECT a:1 HTTP/1.1\r\n\r\n']) {
      const near = client(request)
      await near.ended
      expect(near.received).toMatch(/^HTTP\/1.1 400/)
    }
    expect(legacy.peers).toHaveLength(1)
    await expect.poll(bus.skips).toEqual({ 'GET /* malformed': 1, 'CONNECT /* malformed': 1 })
  })
})
