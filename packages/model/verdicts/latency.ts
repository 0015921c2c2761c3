/** How many answers took up to each bound, and longer than the bound before it. Keys are milliseconds. */
export type Histogram = Record<string, number>

export const LATENCY_BOUNDS_MS: readonly number[] = [
  0.25, 0.5, 1, 1.5, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300, 500, 700, 1000, 1500, 2000, 3000, 5000,
  10_000, 30_000, 60_000,
]

/** The key under which `ms` is counted. Anything slower than the last bound is counted with it. */
export function latencyBound(ms: number): number {
  for (const bound of LATENCY_BOUNDS_MS) if (ms <= bound) return bound
  return LATENCY_BOUNDS_MS.at(-1) as number
}

/** The latency below which the share `q` of answers lies, interpolated within its bucket. */
export function quantile(histogram: Histogram, q: number): number | null {
  let rest = q * Object.values(histogram).reduce((sum, count) => sum + count, 0)
  let lower = 0
  for (const bound of LATENCY_BOUNDS_MS) {
    const count = histogram[bound] ?? 0
    if (count > 0 && rest <= count) return Math.round((lower + ((bound - lower) * rest) / count) * 100) / 100
    rest -= count
    lower = bound
  }
  return null
}
