const MOMENT = new Intl.DateTimeFormat('en-GB', { dateStyle: 'medium', timeStyle: 'short' })
const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1000],
] as const

export const LOCAL_ZONE = MOMENT.resolvedOptions().timeZone

export function momentText(at: string | number): string {
  return MOMENT.format(new Date(at))
}

export function agoText(at: string): string {
  const ms = Date.now() - Date.parse(at)
  const [unit, size] = UNITS.find(([, each]) => ms >= each) ?? []
  return size && ms >= 10_000 ? `${Math.floor(ms / size)} ${unit} ago` : 'just now'
}

export function latencyText(ms: number | null): string {
  if (ms === null) return '–'
  return ms >= 1000 ? `${(ms / 1000).toFixed(1)} s` : `${ms.toFixed(ms < 10 ? 1 : 0)} ms`
}

/** Free of the digits that binary fractions add: 0.07 is 7. */
export function toPercent(share: number): number {
  return Number((share * 100).toPrecision(12))
}

export function fromPercent(percent: string): number {
  return Number((Number(percent) / 100).toPrecision(12))
}
