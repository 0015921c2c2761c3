/** One-sided quantiles of the normal distribution. */
const Z = { 0.9: 1.2816, 0.95: 1.6449, 0.99: 2.3264, 0.999: 3.0903 }
const MAX_EXACT_MISMATCHES = 100

/** Clopper and Pearson's exact bound. Past a hundred mismatches Wilson's is taken, with one added to stay above it. */
export function upperBound(mismatches: number, comparisons: number, confidence: keyof typeof Z): number {
  if (mismatches >= comparisons) return 1
  if (mismatches === 0) return 1 - (1 - confidence) ** (1 / comparisons)
  if (mismatches > MAX_EXACT_MISMATCHES) {
    const z = Z[confidence]
    const k = mismatches + 1
    return Math.min(
      1,
      (k + z ** 2 / 2 + z * Math.sqrt(k * (1 - k / comparisons) + z ** 2 / 4)) / (comparisons + z ** 2),
    )
  }
  let [low, high] = [mismatches / comparisons, 1]
  while (high - low > high * 1e-6) {
    const rate = (low + high) / 2
    let term = (1 - rate) ** comparisons
    let atMost = term
    for (let k = 1; k <= mismatches; k++) {
      term *= ((comparisons - k + 1) * rate) / (k * (1 - rate))
      atMost += term
    }
    if (atMost > 1 - confidence) low = rate
    else high = rate
  }
  return high
}
