import { expect, it } from 'vitest'
import { createBackoff } from './backoff.js'

it('a failing API is spared for ever longer, probed one request at a time, and released by one success', () => {
  const backoff = createBackoff()
  for (let n = 0; n < 10; n++) {
    expect(backoff.allows('a', 0)).toBe(true)
    backoff.report('a', true, 0)
  }
  expect([backoff.allows('a', 249), backoff.allows('other', 249)]).toEqual([false, true])
  expect([backoff.allows('a', 250), backoff.allows('a', 250)]).toEqual([true, false])
  backoff.report('a', true, 1000)
  expect([backoff.allows('a', 1499), backoff.allows('a', 1500)]).toEqual([false, true])
  backoff.report('a', false, 1500)
  expect([backoff.allows('a', 1500), backoff.allows('a', 1500)]).toEqual([true, true])
})
