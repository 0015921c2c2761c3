import { execFileSync } from 'node:child_process'
import { text } from 'node:stream/consumers'
import { Client, ProxyAgent, request } from 'undici'
import { afterAll, beforeAll, expect, it } from 'vitest'
import { describeWith } from '../servers/describe-with.js'
import { listen } from '../writes/setup.js'
import { openRig, type Rig } from './rig.js'

describeWith(['postgres'], "the database proxy as the instance's HTTP proxy", () => {
  const heard = []
  const echo = async (incoming, response) => {
    heard.push(`${incoming.headers.host} ${incoming.url} ${await text(incoming)}`)
    response.end('real')
  }
  const make = 'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=DNS:pay.test -keyout -'
  const pem = execFileSync('openssl', make.split(' '), { encoding: 'utf8', stdio: 'pipe' })
  let allowed: Awaited<ReturnType<typeof listen>>
  let forbidden: typeof allowed
  let rig: Rig
  let plain: Client
  let tunnelling: ProxyAgent
  beforeAll(async () => {
    allowed = await listen(echo)
    forbidden = await listen(echo)
    const outbound = {
      allow: [new URL(allowed.origin).host],
      answers: { 'pay.test': { status: 201, body: { paid: true } }, 'mail.test': { body: 'sent' } },
    }
    rig = await openRig({ outbound, tls: { cert: pem, key: pem } })
    plain = new Client(rig.proxy.url)
    tunnelling = new ProxyAgent({ uri: rig.proxy.url, proxyTunnel: true, requestTls: { ca: pem } })
  })
  afterAll(async () => {
    await Promise.all([plain.destroy(), tunnelling.destroy(), rig.close(), allowed.close(), forbidden.close()])
  })

  const said = async ({ statusCode, body }) => `${statusCode} ${await body.text()}`
  const post = (url) => plain.request({ method: 'POST', path: url, body: 'ten' }).then(said)
  const tunnel = (url) =>
    request(url, { method: 'POST', body: 'ten', dispatcher: tunnelling }).then(said, () => 'refused')

  it('records, answers and blocks plain calls, and lets allowed ones through', async () => {
    const urls = ['http://pay.test/charge?id=1', `${forbidden.origin}/mail`, `${allowed.origin}/rates`]
    const { value, outbound } = await rig.rehearse(async () => [
      await post(urls[0]),
      await post(urls[1]),
      await post(urls[2]),
    ])
    expect(value).toEqual(['201 {"paid":true}', '503 {"error":"Blocked in a rehearsal"}', '200 real'])
    expect(outbound).toEqual([
      { method: 'POST', url: urls[0], outcome: 'canned', body: 'ten' },
      { method: 'POST', url: urls[1], outcome: 'blocked', body: 'ten' },
      { method: 'POST', url: urls[2], outcome: 'allowed' },
    ])
    expect(heard.splice(0)).toEqual([`${new URL(allowed.origin).host} /rates ten`])
  })

  it('reads a tunnel to a host that its certificate names, and blocks one that is not allowed', async () => {
    const { value, outbound } = await rig.rehearse(async () => [
      await tunnel('https://pay.test/charge'),
      await tunnel(forbidden.origin),
      await tunnel(allowed.origin),
    ])
    expect(value).toEqual(['201 {"paid":true}', 'refused', '200 real'])
    expect(outbound).toMatchObject([
      { method: 'POST', url: 'https://pay.test/charge', outcome: 'canned', body: 'ten' },
      { method: 'CONNECT', outcome: 'blocked' },
      { method: 'CONNECT', outcome: 'allowed' },
    ])
    expect(heard.splice(0)).toHaveLength(1)
  })

  it('answers plain calls that come in a tunnel, as those of fetch do', async () => {
    const { value, outbound } = await rig.rehearse(() => tunnel('http://mail.test/send'))
    expect([value, outbound]).toEqual([
      '200 sent',
      [{ method: 'POST', url: 'http://mail.test/send', outcome: 'canned', body: 'ten' }],
    ])
  })

  it('blocks between rehearsals too', async () => {
    expect([await post(forbidden.origin), await tunnel(forbidden.origin), heard]).toEqual([
      expect.stringMatching(/^503/),
      'refused',
      [],
    ])
  })
})
