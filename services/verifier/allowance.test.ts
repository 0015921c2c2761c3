import { expect, it, onTestFinished, vi } from 'vitest'
import { parseOrigin } from '../../packages/model/traffic/origin.js'
import { createClient } from '../../packages/replay/client.js'
import { startSystem } from '../../test/harness/system.js'

const TIMEOUT_MS = 600_000
const BODY = Buffer.alloc(2 ** 22, 'x')

/** Asks for an answer that outgrows its allowance, and keeps it waiting for longer than the timeout. */
async function outgrow(handler) {
  const system = await startSystem(handler)
  const client = createClient(parseOrigin(system.url, 'candidate'), TIMEOUT_MS)
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] })
  onTestFinished(async () => {
    vi.useRealTimers()
    await client.close()
    system.close()
  })
  let answer: ReturnType<typeof client.ask>
  const allow = await new Promise<() => void>((waiting) => {
    const request = { method: 'GET', path: '/', headers: [], body: Buffer.alloc(0) }
    answer = client.ask(request, { bytes: 1000, more: () => new Promise((resolve) => waiting(resolve)) })
  })
  await vi.advanceTimersByTimeAsync(2 * TIMEOUT_MS)
  allow()
  await vi.advanceTimersByTimeAsync(0)
  return { answer }
}

it("does not count the wait for room as the candidate's time", async () => {
  const answer = await (await outgrow((_, res) => res.end(BODY))).answer
  expect([answer.body.equals(BODY), answer.latencyMs]).toEqual([true, 0])
})

it('still times out an answer that hangs after that wait', async () => {
  const { answer } = await outgrow((_, res) => void res.write(BODY))
  vi.advanceTimersByTime(TIMEOUT_MS)
  expect(await answer).toBe('timeout')
})
