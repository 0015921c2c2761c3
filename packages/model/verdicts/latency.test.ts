import { expect, it } from 'vitest'
import { type Histogram, latencyBound, quantile } from './latency.js'

it('a latency histogram gives quantiles close to the true ones', () => {
  const histogram: Histogram = {}
  for (let ms = 1; ms <= 1000; ms++) histogram[latencyBound(ms)] = (histogram[latencyBound(ms)] ?? 0) + 1
  expect([quantile(histogram, 0.5), quantile(histogram, 0.99), quantile({}, 0.5)]).toEqual([500, 990, null])
})
