import { describe, expect, it } from 'vitest'
import { breaker } from './breaker.js'

/** The number of the first request at which it says to roll back, and why. */
function firstTrip(maxRate: number, faultOf: (n: number) => string | undefined) {
  const report = breaker(maxRate)
  for (let n = 1; n <= 20_000; n++) {
    const cause = report(faultOf(n))
    if (cause) return [n, cause]
  }
}

describe('a cutover is rolled back', () => {
  it('at five faults in a row, however well it went before', () => {
    expect(firstTrip(0.05, (n) => (n > 10_000 ? 'latency' : undefined))).toEqual([10_005, 'latency'])
  })

  it('when faults pass the bound', () => {
    expect(firstTrip(0.05, (n) => (n > 10_000 && n % 10 === 0 ? 'errors' : undefined))).toEqual([10_110, 'errors'])
  })

  it('but not below it, nor for a few early faults, nor with the bound lifted', () => {
    expect(firstTrip(0.05, (n) => (n % 25 === 0 ? 'errors' : undefined))).toBeUndefined()
    expect(firstTrip(0.05, (n) => (n <= 4 ? 'errors' : undefined))).toBeUndefined()
    expect(firstTrip(1, () => 'errors')).toBeUndefined()
  })
})
