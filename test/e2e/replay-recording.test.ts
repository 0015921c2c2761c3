import { readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { gunzipSync, gzipSync } from 'node:zlib'
import { request } from 'undici'
import { afterAll, describe, expect, it, onTestFinished } from 'vitest'
import { parseOrigin } from '../../packages/model/traffic/origin.js'
import type { RecorderOptions } from '../../packages/recording/recorder.js'
import { startSidecar } from '../../services/sidecar/sidecar.js'
import { gatewayParts } from '../harness/captures.js'
import { ROOT, run, SECRET, scratchFolder } from '../harness/command.js'
import { type Handler, startSystem } from '../harness/system.js'

// Its thread can only be started from the build.
const { recordTo }: typeof import('../../packages/recording/recorder.js') = await import(
  join(ROOT, 'dist/packages/recording/recorder.js')
)
const cwd = scratchFolder()

const ledger =
  (email: string): Handler =>
  ({ url, headers }, res) => {
    if (!headers.authorization) return res.writeHead(401).end()
    if (url === '/moved') return res.writeHead(302, { location: `http://127.0.0.1:${res.socket?.localPort}/a` }).end()
    res.writeHead(200, { 'content-type': 'application/json', 'content-encoding': 'gzip' })
    return res.end(gzipSync(JSON.stringify({ email, owner: 'Kim Minjun', cash: 10 })))
  }
const legacy = await startSystem(ledger('kim@example.com'))
const candidate = await startSystem(ledger('kim@example.com'))
afterAll(() => {
  legacy.close()
  candidate.close()
})

async function record(name: string, paths: string[], options: Partial<RecorderOptions> = {}, refusals = 0) {
  const parts = await gatewayParts({ masking: { add: ['$.body.owner'] } })
  let left = refusals
  parts.bus.gate = () => left-- > 0 && Promise.reject(new Error('away'))
  const file = join(cwd, name)
  const publisher = await recordTo(parts.publisher, { ...parts, file, ...options })
  const origin = parseOrigin(legacy.url, 'legacy')
  const sidecar = await startSidecar({ ...parts, publisher, legacy: origin, host: '127.0.0.1', port: 0 })
  for (const path of paths) {
    await (await request(sidecar.url + path, { headers: { authorization: 'Bearer hunter2' } })).body.dump()
  }
  await sidecar.close()
  return { file, published: parts.bus.exchanges().length, ...publisher.stats() }
}

describe('a recording made by the gateway', async () => {
  const paths = ['/accounts/1?full&x=%20', '/moved', '/users/kim@example.com']
  const { file } = await record('day.jsonl.gz', paths)
  const settings = { defaults: { candidate: { headers: { authorization: { env: 'CANDIDATE_AUTH' } } } } }
  writeFileSync(join(cwd, 'config.json'), JSON.stringify(settings))
  async function replay(env = {}, args = ['--config', 'config.json']) {
    const all = ['replay', file, '--candidate', candidate.url, '--json', ...args]
    const { code, stdout } = await run(all, { cwd, env: { CANDIDATE_AUTH: 'Bearer new', ...env } })
    return { code, ...JSON.parse(stdout) }
  }

  it('is masked, gzipped, and readable by its owner alone', () => {
    const text = gunzipSync(readFileSync(file)).toString()
    expect(text.trim().split('\n')).toHaveLength(3)
    expect(text).not.toMatch(/kim@|kim%40|Minjun|hunter2/)
    expect(statSync(file).mode & 0o777).toBe(0o600)
  })

  it('replays with the secret, but for a request whose path is masked', async () => {
    expect(await replay()).toMatchObject({ code: 0, counts: { match: 2, skipped: 1 } })
    expect(candidate.seen.map(({ url }) => url).sort()).toEqual(paths.slice(0, 2))
    const rotated = { UNDERSTUDY_SECRET: 'a newer secret than that one', UNDERSTUDY_OTHER_SECRET: SECRET }
    expect((await replay(rotated)).code).toBe(0)
  })

  it.each([undefined, 'some other secret altogether'])('does not pass with the secret %s', async (secret) => {
    expect(await replay({ UNDERSTUDY_SECRET: secret })).toMatchObject({
      code: 2,
      counts: { match: 1, inconclusive: 1 },
      problems: [expect.stringContaining('Set UNDERSTUDY_SECRET')],
    })
  })

  it('names the credential that the candidate missed', async () => {
    expect(await replay({}, [])).toMatchObject({
      code: 1,
      counts: { error: 2, mismatch: 0 },
      notes: [expect.stringContaining('masked headers: authorization')],
    })
  })

  it('shows a change in a masked value', async () => {
    candidate.handler = ledger('kin@example.com')
    expect(await replay()).toMatchObject({ code: 1, causes: [{ title: 'email has another value' }] })
  })
})

it('a recorded request that names a person or an account is replayed as it was sent, but only with the secret', async () => {
  const paths = ['/profiles/jake', '/statements?accountNo=110234567890', '/invite/q7wx1111z?accountNo=110234567890']
  const { file } = await record('people.jsonl', paths)
  expect(readFileSync(file, 'utf8')).not.toMatch(/jake|110234567890|q7wx1111z/)
  const other = await startSystem((_, res) => res.end())
  onTestFinished(() => other.close())
  const replay = async (env = {}) =>
    JSON.parse((await run(['replay', file, '--candidate', other.url, '--json'], { cwd, env })).stdout)
  expect(await replay({ UNDERSTUDY_SECRET: 'some other secret altogether' })).toMatchObject({ counts: { skipped: 3 } })
  const replayed = await replay()
  expect(replayed).toMatchObject({ counts: { mismatch: 2, skipped: 1 } })
  expect(JSON.stringify(replayed)).not.toMatch(/jake|110234567890/)
  expect(other.seen.map(({ url }) => url).sort()).toEqual(paths.slice(0, 2))
})

describe('the recorder', () => {
  it('appends, and writes a batch once however often the bus refuses it', async () => {
    await record('twice.jsonl', ['/a'])
    const { file, recordedExchanges } = await record('twice.jsonl', ['/b'], {}, 2)
    expect(recordedExchanges).toBe(1)
    expect(readFileSync(file, 'utf8').match(/"url":"[^"]*"/g)).toEqual(['"url":"/a"', '"url":"/b"'])
  })

  it.each([{ queueBytes: 0 }, { fileBytes: 10 }])(
    'counts what %o leaves out, which is published all the same',
    async (limit) => {
      const { file, ...counts } = await record('bounded.jsonl', ['/a'], limit)
      expect(counts).toEqual({ published: 1, recordedExchanges: 0, droppedBatches: 1 })
      expect(statSync(file).size).toBe(0)
    },
  )

  it('refuses a file that it cannot open', async () => {
    const parts = await gatewayParts()
    await expect(recordTo(parts.publisher, { ...parts, file: join(cwd, 'no/such') })).rejects.toThrow(
      /Cannot record to/,
    )
    await parts.bus.close()
  })
})
