import { expect, it } from 'vitest'
import { upperBound } from './upper-bound.js'

it('gives the exact bound, and stays above it where it approximates', () => {
  // For one failure in n, the bound p solves (1 - p)^n + np(1 - p)^(n - 1) = 0.05.
  const p = upperBound(1, 100, 0.95)
  expect((1 - p) ** 100 + 100 * p * (1 - p) ** 99).toBeCloseTo(0.05, 5)
  const step = upperBound(100, 1e5, 0.95) - upperBound(99, 1e5, 0.95)
  expect(upperBound(101, 1e5, 0.95)).toBeGreaterThan(upperBound(100, 1e5, 0.95) + step)
})

it("takes Wilson's bound past a hundred mismatches", () => {
  // The bound p for k of n is the one from which k / n lies 1.6449 standard deviations below.
  const p = upperBound(199, 1000, 0.95)
  expect((p - 200 / 1000) / Math.sqrt((p * (1 - p)) / 1000)).toBeCloseTo(1.6449, 6)
})
