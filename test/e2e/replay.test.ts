import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { parseXml } from '@rgrove/parse-xml'
import { afterAll, beforeEach, describe, expect, it } from 'vitest'
import { MAIN, type RunOptions, run, scratchFolder } from '../harness/command.js'
import { startSystem } from '../harness/system.js'
import { freePort } from '../servers/free-port.js'
import { FORMATS, fileOf, type Sample } from './replay-files.js'

const cwd = scratchFolder()
const candidate = await startSystem()
afterAll(candidate.close)
beforeEach(() => {
  candidate.seen.length = 0
  candidate.handler = ({ url }) => ({ url, fee: 10 })
})

const sample = (url: string, more: Partial<Sample> = {}) => ({ url, body: JSON.stringify({ url, fee: 10 }), ...more })
const accounts = (count: number) => Array.from({ length: count }, (_, n) => sample(`/accounts/${n}`))

function replay(content: Buffer | string, args: string[] = [], options: RunOptions = {}) {
  writeFileSync(join(cwd, 'traffic'), content)
  const env = { UNDERSTUDY_SECRET: undefined, ...options.env }
  return run(['replay', 'traffic', '--candidate', candidate.url, ...args], { cwd, ...options, env })
}
async function replayJson(content: Buffer | string, args: string[] = [], options: RunOptions = {}) {
  const { code, stdout } = await replay(content, ['--json', ...args], options)
  return { code, ...JSON.parse(stdout) }
}
function config(settings: object) {
  writeFileSync(join(cwd, 'config.json'), JSON.stringify(settings))
  return ['--config', 'config.json']
}

describe.each(FORMATS)('replaying %s', (format) => {
  it('passes with no secret, whatever the ratio and rate', async () => {
    const file = Buffer.concat([Buffer.from('\ufeff'), fileOf(format, accounts(300))])
    const { code, apis } = await replayJson(file, config({ defaults: { ratio: 0, maxPerSecond: 1 } }))
    const counts = { match: 300, waived: 0, partial: 0, mismatch: 0, inconclusive: 0, error: 0, skipped: 0 }
    expect(apis).toMatchObject([{ id: expect.any(String), name: 'GET /accounts/:id', counts }])
    expect(code).toBe(0)
  })

  it('finds one changed byte in a gzipped file', async () => {
    candidate.handler = ({ url }) => ({ url, fee: url === '/accounts/7' ? 11 : 10 })
    const { code, stdout } = await replay(gzipSync(fileOf(format, accounts(20))))
    expect(stdout).toMatch(/GET \/accounts\/7 \(\w+ \d+\)\n.*\$\.body\.fee\n +legacy +10\n +candidate +11\n/)
    expect(stdout).toContain('Compared 20 of 20 requests')
    expect(code).toBe(1)
  })
})

describe('understudy replay', () => {
  it('sends no write, plain or disguised, but does send a declared read', async () => {
    const file = fileOf('jsonl', [
      sample('/orders', { method: 'POST' }),
      sample('/orders/1', { sent: [['X-HTTP-Method-Override', 'DELETE']] }),
      sample('/search', { method: 'POST', requestBody: '{"q":"가"}' }),
    ])
    const { code, counts } = await replayJson(file, config({ apis: [{ name: 'POST /search', mode: 'read' }] }))
    expect([code, counts.match, counts.skipped]).toEqual([0, 1, 2])
    expect(candidate.seen.map(({ url, body }) => `${url} ${body}`)).toEqual(['/search {"q":"가"}'])
  })

  it("gives the candidate its own Origin for the recorded site's, even if only the URL names that site", async () => {
    const request = { method: 'GET', url: 'https://ledger.example/a', headers: { Origin: 'https://ledger.example' } }
    await replay(JSON.stringify({ at: 1_798_000_000_000, request, response: { status: 200, body: '' } }))
    expect(candidate.seen).toMatchObject([{ headers: { host: new URL(candidate.url).host, origin: candidate.url } }])
  })

  it("replays a HAR's main host unless told otherwise, and connects to none of its hosts", async () => {
    const other = await startSystem()
    const host = new URL(other.url).host
    const file = fileOf('har', [sample('/pixel', { host }), ...accounts(2)])
    expect(await replayJson(file)).toMatchObject({ counts: { match: 2, skipped: 1 }, otherHosts: { [host]: 1 } })
    expect(candidate.asked('/pixel')).toEqual([])
    expect((await replayJson(file, ['--recorded-host', other.url])).counts).toMatchObject({ match: 1, skipped: 2 })
    expect((await replayJson(file, ['--recorded-host', '*'])).counts).toMatchObject({ match: 3, skipped: 0 })
    expect(other.seen).toEqual([])
    other.close()
  })

  it('groups findings into causes, and writes them masked to every output', async () => {
    candidate.handler = () => ({ fee: 9, email: 'lee@example.com', memo: '<script>\x1b[2J' })
    const body = JSON.stringify({ fee: 10, email: 'kim@example.com', memo: '' })
    const file = fileOf('har', [
      { url: '/orders/1?token=hunter2', body },
      { url: '/trades/1', body },
      sample('/orders', { method: 'POST' }),
    ])
    const { stdout } = await replay(file, ['--junit', 'out/junit.xml', '--html', 'out/report.html'])
    const [junit = '', html = ''] = ['junit.xml', 'report.html'].map((name) =>
      readFileSync(join(cwd, 'out', name), 'utf8'),
    )
    const json = await replayJson(file)
    for (const output of [stdout, junit, html, JSON.stringify(json)]) {
      expect(output).toContain('fee has another value')
      for (const secret of ['kim@', 'lee@', 'hunter2', '\x1b']) expect(output).not.toContain(secret)
    }
    expect(html).not.toContain('<script>')
    expect(parseXml(junit).root?.attributes).toMatchObject({ tests: '3', failures: '2', errors: '0' })
    expect(json.causes.map(({ findings }: { findings: string[] }) => findings.length)).toEqual([2, 2, 2])
  })

  it('shows where a very long line differs', async () => {
    const page = (word: string) => `${'<p>a</p>'.repeat(5000)}${word}${'<p>b</p>'.repeat(5000)}`
    candidate.handler = (_, res) => res.setHeader('content-type', 'text/plain').end(page('Debit'))
    const file = fileOf('har', [{ url: '/', headers: [['Content-Type', 'text/plain']], body: page('Credit') }])
    expect((await replay(file)).stdout).toMatch(/legacy +….{30}Credit.{84}…\n +candidate +….{30}Debit.{85}…\n/)
  })

  it('takes credentials from the environment, and will not start without them', async () => {
    const args = config({ defaults: { candidate: { headers: { authorization: { env: 'CANDIDATE_AUTH' } } } } })
    const file = fileOf('gor', [sample('/a', { sent: [['Authorization', 'Bearer old']] })])
    expect(await replay(file, args)).toMatchObject({ code: 2, stderr: expect.stringContaining('Set CANDIDATE_AUTH') })
    expect((await replay(file, args, { env: { CANDIDATE_AUTH: 'Bearer new' } })).code).toBe(0)
    expect(candidate.seen.map(({ headers }) => headers.authorization)).toEqual(['Bearer new'])
  })

  it('judges times, cookies, waivers and redirects by the day of the replay', async () => {
    const anHourAgo = new Date(Date.now() - 3_600_000).toUTCString()
    candidate.handler = (_, res) => {
      res.setHeader('set-cookie', `cart=; Expires=${anHourAgo}`).setHeader('location', `${candidate.url}/next`)
      return { asOf: new Date().toISOString(), stale: '2026-06-01T09:00:00.000Z', memo: 'new' }
    }
    const then = '2026-03-01T09:00:00.000Z'
    const headers: Sample['headers'] = [
      ['Content-Type', 'application/json'],
      ['Set-Cookie', 'cart=; Expires=Sun, 01 Mar 2026 08:00:00 GMT'],
      ['Location', 'https://ledger.example/next'],
    ]
    const { apis } = await replayJson(
      fileOf('har', [{ url: '/a', headers, body: JSON.stringify({ asOf: then, stale: then, memo: 'old' }) }]),
      config({
        rules: ['$.body.asOf', '$.body.stale'].map((at) => ({ at, as: 'timestamp', within: '30s' })),
        waivers: [{ at: '$.body.memo', reason: 'Retired', by: 'team', expires: '2026-04-01' }],
      }),
    )
    expect(apis[0].findings.map(({ place }: { place: string }) => place)).toEqual(['$.body.stale', '$.body.memo'])
  })

  it('skips a broken line, and says where it is', async () => {
    const good = fileOf('jsonl', accounts(1))
    const { code, stdout } = await replay(`${good}\r\n{"at":\n${good}`)
    expect(stdout).toMatch(/1 broken record skipped\n.*\n +line 3 +not JSON in UTF-8\n[\s\S]*Compared 2 of 2/)
    expect(code).toBe(0)
  })

  it('does not pass a file of which only a part could be read', async () => {
    const packed = gzipSync(fileOf('jsonl', accounts(2000)))
    const { code, counts, problems } = await replayJson(packed.subarray(0, packed.length >> 1))
    expect(counts.match).toBeGreaterThan(0)
    expect([code, ...problems]).toEqual([2, expect.stringContaining('the gzip is cut short')])
  })

  it('fails quickly on a dead candidate, with every request accounted for', async () => {
    const dead = ['--candidate', `http://127.0.0.1:${await freePort()}`]
    const { code, counts, apis } = await replayJson(fileOf('jsonl', accounts(1000)), dead)
    expect([code, counts.error + counts.skipped]).toEqual([1, 1000])
    expect(apis[0].reasons).toEqual({ error: { unreachable: counts.error }, skipped: { backoff: counts.skipped } })
  })

  it.each([
    ['', [], 'traffic is empty'],
    ['a,b\n1,2\n', [], 'traffic is not HAR'],
    [Buffer.from('\ufeff{"log":{}}', 'utf16le'), [], 'Save it as UTF-8'],
    ['{"log":{"entries":[]}}', [], 'Nothing was compared'],
    [fileOf('gor', [sample('/a', { method: 'PUT' })]), [], 'Nothing was compared'],
    [fileOf('gor', accounts(1)), ['--html', './traffic'], 'is in use by this run'],
  ])('exits with 2 on bad input, case %#', async (content, args, message) => {
    expect(await replay(content, args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) })
    expect(candidate.seen).toEqual([])
  })

  it.skipIf(process.platform !== 'linux' || !existsSync('/usr/bin/script'))(
    'draws a bar on a terminal only',
    async () => {
      candidate.handler = ({ url }) => new Promise((resolve) => setTimeout(resolve, 400, { url, fee: 10 }))
      expect((await replay(fileOf('jsonl', accounts(1)))).stderr).toBe('')
      const line = `'${process.execPath}' '${MAIN}' replay traffic --candidate ${candidate.url}`
      const { stdout } = await run(['-qec', line, '/dev/null'], { cwd, program: ['script'], env: { TERM: 'xterm' } })
      expect(stdout).toMatch(/█+ 100% {2}1 record/)
    },
  )
})
