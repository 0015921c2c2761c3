import { z } from 'zod'

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 }
const DURATION = /^(\d+(?:\.\d+)?) ?(ms|s|m|h|d)$/i
const HINT = 'must be a number with a unit, such as 250ms, 5s, 10m, 2h or 14d'

export const durationSchema = z.string(HINT).regex(DURATION, HINT)

/** The milliseconds in a text that `durationSchema` accepts. */
export function durationMs(duration: string): number {
  const [, amount, unit = ''] = DURATION.exec(duration) ?? []
  return Number(amount) * (UNIT_MS[unit.toLowerCase()] ?? Number.NaN)
}
