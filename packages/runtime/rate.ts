/** A token bucket. It starts full, and holds `burst` tokens: one second's worth unless given. */
export function rateLimiter(): (now: number, perSecond: number, burst?: number) => boolean {
  let tokens = Number.POSITIVE_INFINITY
  let last = 0
  return (now, perSecond, burst = Math.max(1, perSecond)) => {
    tokens = Math.min(burst, tokens + (Math.max(0, now - last) * perSecond) / 1000)
    last = Math.max(last, now)
    if (tokens < 1) return false
    tokens -= 1
    return true
  }
}
