import { setImmediate as tick } from 'node:timers/promises'
import { expect, it, onTestFinished } from 'vitest'
import { startRawServer } from '../../test/harness/http-bytes.js'
import { parseOrigin } from '../model/traffic/origin.js'
import { createClient } from './client.js'

it('a replay sends the bytes of its URL, and gets the answer after an unasked 100 Continue, however that is cut', async () => {
  const server = await startRawServer()
  const client = createClient(parseOrigin(server.url, ''), 10_000)
  onTestFinished(() => client.close().then(server.close))
  const ask = () => client.ask({ method: 'GET', path: '/?q=\xc7\xd1', headers: [], body: Buffer.alloc(0) })
  const interim = 'HTTP/1.1 100 Continue\r\n\r\n'
  const bytes = `HTTP/1.1 103 Hints\r\nLink: </a>\r\n\r\n${interim}HTTP/1.1 200 OK\r\nContent-Length: 25\r\n\r\n${interim}`
  for (const pieces of [[bytes], [...bytes], bytes.split(/(?<=\r\n\r\n)/)]) {
    const answer = ask()
    const isAsked = ({ received }) => received.startsWith('GET /?q=\xc7\xd1 ')
    await expect.poll(() => server.peers.some(isAsked)).toBe(true)
    const peer = server.peers.find(isAsked)
    peer.received = ''
    for (const piece of pieces) await tick(peer.send(piece))
    expect(await answer).toMatchObject({ status: 200, headers: ['Content-Length', '25'], body: Buffer.from(interim) })
  }
})
