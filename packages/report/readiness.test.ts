import fc from 'fast-check'
import { expect, it } from 'vitest'
import { DEFAULT_CRITERIA, readinessOf, upperBound } from './readiness.js'

const NOTHING = {
  build: 'a',
  match: 0,
  partial: 0,
  unsuccessful: 0,
  mismatch: 0,
  waived: 0,
  inconclusive: 0,
  error: 0,
  distinct: 0,
}
const readiness = (standing: object, criteria = {}) =>
  readinessOf({ ...NOTHING, ...standing }, { ...DEFAULT_CRITERIA, ...criteria })

it('states the bound that 3,000 varied matches give', () => {
  expect(readiness({ match: 3000, distinct: 500 })).toMatchObject({
    state: 'ready',
    statement: 'Mismatch rate below 0.1% with 95% confidence, from 3,000 comparisons on this build.',
  })
})

it.each([
  ['untested', {}],
  ['collecting', { match: 2994, distinct: 500 }],
  ['collecting', { match: 3000, mismatch: 1, distinct: 500 }],
  ['failing', { match: 3000, mismatch: 10, distinct: 500 }],
  ['unproven', { unsuccessful: 3000 }],
  ['unproven', { match: 3000, distinct: 1 }],
  ['unproven', { partial: 3000, distinct: 500 }],
  ['unproven', { waived: 3000 }],
  ['unproven', { match: 3000, distinct: 500, error: 100 }],
])('is %s with %j', (state, standing) => {
  expect(readiness(standing).state).toBe(state)
})

it('counts partial verdicts only by choice, and says so', () => {
  expect(readiness({ partial: 3000, distinct: 500 }, { acceptPartial: true })).toMatchObject({
    state: 'ready',
    statement: expect.stringContaining('partial ones accepted'),
  })
})

it('is never improved by a waived, partial, inconclusive or error verdict', () => {
  const verdict = fc.constantFrom('waived', 'partial', 'inconclusive', 'error', 'unsuccessful')
  fc.assert(
    fc.property(fc.nat(6000), fc.nat(3), fc.nat(80), verdict, fc.nat(1e6), (match, mismatch, error, other, count) => {
      const standing = { ...NOTHING, match, mismatch, error, distinct: match }
      const [before, after] = [readiness(standing), readiness({ ...standing, [other]: standing[other] + count })]
      expect(after.bound).toBe(before.bound)
      expect(after.state === 'ready' && before.state !== 'ready').toBe(false)
    }),
    { seed: 4 },
  )
})

it('gives the exact bound, and stays above it where it approximates', () => {
  // For one failure in n, the bound p solves (1 - p)^n + np(1 - p)^(n - 1) = 0.05.
  const p = upperBound(1, 100, 0.95)
  expect((1 - p) ** 100 + 100 * p * (1 - p) ** 99).toBeCloseTo(0.05, 5)
  const step = upperBound(100, 1e5, 0.95) - upperBound(99, 1e5, 0.95)
  expect(upperBound(101, 1e5, 0.95)).toBeGreaterThan(upperBound(100, 1e5, 0.95) + step)
})
