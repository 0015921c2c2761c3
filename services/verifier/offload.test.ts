import { brotliCompressSync, constants, gzipSync } from 'node:zlib'
import { expect, it, onTestFinished, vi } from 'vitest'
// The thread can only load built code.
import { judges } from '../../dist/packages/judge/judge.js'
import { createTaskRunner } from '../../dist/services/verifier/offload.js'
import { createDirectory } from '../../packages/apis/directory.js'
import { MAX_DECODED_BYTES } from '../../packages/body/limits.js'
import { snapshotOf } from '../../packages/model/settings/snapshot.js'
import { recordingLog } from '../../test/servers/recording-log.js'

const request = { method: 'GET', url: '/a', headers: [], body: Buffer.alloc(0) }
const context = { request, at: 0, legacyHosts: [], candidateHosts: [] }
const maskKey = Buffer.alloc(32, 1)

const answer = (body: string | Buffer, ...headers: string[]) => ({
  status: 200,
  headers: ['content-type', 'application/json', ...headers],
  body: Buffer.from(body),
})
const gzipped = (text: string) => answer(gzipSync(text), 'content-encoding', 'gzip')
const padded = (n: number, bytes: number) => `{"n":${n},"email":"holder@example.com"}`.padEnd(bytes)
const nested = (n: number, depth: number) => `${'['.repeat(depth)}${n}${']'.repeat(depth)}`

function setUp(timeLimitMs?: number) {
  // A busy machine must not make small work seem slow.
  const clock = vi.spyOn(performance, 'now').mockReturnValue(0)
  onTestFinished(() => clock.mockRestore())
  const directory = createDirectory(snapshotOf({}, true))
  const api = directory.named('GET /a')
  const judgeOf = judges(maskKey)
  const runner = createTaskRunner({
    maskKey,
    global: () => directory.global,
    log: recordingLog(),
    timeLimitMs,
  })
  onTestFinished(runner.close)
  return {
    ...runner,
    clock,
    api,
    judge: judgeOf(directory.global, api),
    compare: (legacy, candidate) => runner.run(api, 'compare', { legacy, candidate, context }),
  }
}

it.each([
  ['small bodies', answer(padded(1, 2000)), answer(padded(2, 2000)), 0],
  ['small compressed bodies', gzipped(padded(1, 2000)), gzipped(padded(2, 2000)), 0],
  ['huge equal bodies', answer(padded(1, 2 ** 23)), answer(padded(1, 2 ** 23)), 0],
  ['a huge body', answer(padded(1, 100)), answer(padded(2, 2 ** 23)), 1],
  ['a small body that inflates', gzipped(padded(1, 2 ** 23)), answer(padded(2, 100)), 1],
  ['deeply nested bodies', answer(nested(1, 200)), answer(nested(2, 200)), 1],
  ['bodies nested past the limit', answer(nested(1, 300)), answer(nested(2, 300)), 1],
])('compares %s as the comparator does, on the thread that suits them', async (_, legacy, candidate, offThread) => {
  const { compare, judge, stats } = setUp()
  expect(await compare(legacy, candidate)).toEqual(judge.compare({ legacy, candidate, context }))
  expect(stats()).toEqual({ offThread })
})

it('compares many rows on the other thread, and few at once', async () => {
  const { run, api, stats } = setUp()
  const tables = [
    { name: 'notes', key: ['n'], columns: ['n', 'text'].map((name) => ({ name, type: 'text' })), foreignKeys: [] },
  ]
  const notes = (count: number, letter: string) =>
    Array.from({ length: count }, (_, n) => ({
      table: 'notes',
      key: { n: `${n}` },
      after: { n: `${n}`, text: letter.repeat(100) },
    }))
  const span = { from: 0, to: 1 }
  for (const [count, offThread] of [
    [5, 0],
    [5000, 1],
  ]) {
    const rows = {
      legacy: notes(count, 'a'),
      candidate: notes(count, 'b'),
      tables,
      partlySeen: [],
      runs: { legacy: span, candidate: span },
    }
    const { differences } = await run(api, 'compare', { legacy: answer('1'), candidate: answer('1'), context, rows })
    expect([differences[0].place, stats()]).toEqual(['$.rows.notes[*].text', { offThread }])
  }
})

it('finishes small work that comes after huge work first', async () => {
  const { compare } = setUp()
  const order = []
  await Promise.all([
    compare(answer(padded(1, 2 ** 20)), answer(padded(2, 2 ** 20))).then(() => order.push('huge')),
    compare(answer('1'), answer('2')).then(() => order.push('small')),
  ])
  expect(order).toEqual(['small', 'huge'])
})

it('moves an API whose small bodies are slow off the main thread, but not its equal ones, until they are quick', async () => {
  const { compare, stats, clock } = setUp()
  clock.mockReturnValueOnce(0).mockReturnValueOnce(1000)
  await compare(answer('10'), answer('20'))
  await compare(answer('10'), answer('10'))
  expect(stats()).toEqual({ offThread: 0 })
  expect(await compare(answer('10'), answer('20'))).toMatchObject({ verdict: 'mismatch' })
  expect(stats()).toEqual({ offThread: 1 })
  await expect
    .poll(async () => stats().offThread === ((await compare(answer('10'), answer('20'))) && stats().offThread))
    .toBe(true)
})

it('masks a huge example on the other thread, with the same key', async () => {
  const { run, api, judge, stats } = setUp()
  const legacy = gzipped(padded(1, 2 ** 20))
  const shown = { exchange: { at: 0, request }, legacy, candidate: answer('{}'), differences: [] }
  const { content } = await run(api, 'keepExample', shown)
  expect(content.legacy).toEqual(judge.masker.observation(legacy))
  expect(content.legacy.body).not.toContain('holder@')
  expect(stats()).toEqual({ offThread: 1 })
})

it('keeps the differences of bodies over 2 MiB, and in their place stand-ins that tell them apart', async () => {
  const { run, api, compare } = setUp()
  const [legacy, candidate] = [gzipped(padded(1, 2 ** 21 + 1)), answer(padded(2, 2 ** 21 + 1))]
  const { differences } = await compare(legacy, candidate)
  const { content } = await run(api, 'keepExample', {
    exchange: { at: 0, request },
    legacy,
    candidate,
    differences,
  })
  expect(content.differences).toMatchObject([{ at: '$.body.n', legacy: '1', candidate: '2' }])
  for (const { body } of [content.legacy, content.candidate]) expect(body).toMatch(/^\[binary:\w+\] 2097153 bytes$/)
  expect(content.legacy.body).not.toBe(content.candidate.body)
})

it('opens a body that inflates to the limit, and refuses one a byte longer', async () => {
  const { compare } = setUp()
  const params = { [constants.BROTLI_PARAM_QUALITY]: 1 }
  const bomb = (bytes: number) => answer(brotliCompressSync(padded(1, bytes), { params }), 'content-encoding', 'br')
  const small = answer(padded(1, 0))
  expect(await compare(small, bomb(MAX_DECODED_BYTES))).toMatchObject({ verdict: 'match' })
  expect(await compare(small, bomb(MAX_DECODED_BYTES + 1))).toMatchObject({ verdict: 'skipped', reason: 'too-large' })
})

it('gives up on work at its time limit, and goes on with other work', async () => {
  const { compare } = setUp(1)
  const huge = [answer(padded(1, 2 ** 23)), answer(padded(2, 2 ** 23))]
  expect(await Promise.all([compare(...huge), compare(...huge)])).toEqual([undefined, undefined])
  expect(await compare(answer('1'), answer('2'))).toMatchObject({ verdict: 'mismatch' })
})
