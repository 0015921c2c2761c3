import { expiryOf, type Waiver, waiverKey } from '../model/settings/rule.js'
import type { Reason } from '../model/verdicts/verdict.js'
import { WEIGHTS } from '../model/verdicts/weight.js'
import { BROAD_WAIVER, type Evidence, type Occurrences, progressOf, RECURRING_DIFFERENCE } from './evidence.js'
import { counted, numberText, visible } from './wording.js'

const LAPSED_WAIVER = 'lapsed-waiver'
/** The share of all requests that is small enough to be forgiven. */
const SMALL_SHARE = 0.01
const LONG_AGO_MS = 86_400_000
const WAIVERS_NAMED = 5

type Entry = [reason: string, occurrences: Occurrences]
type ReliedOn = Pick<Waiver, 'at' | 'by' | 'reason' | 'expires'> & { count: number }

export interface Terms {
  maxMismatchRate: number
  acceptPartial: boolean
  /** How many agreements meet the target. */
  needed: number
  waivers: Waiver[]
  now: number
}

/** What counts against a candidate besides its mismatches, and the waivers without which more would. */
export interface Charges {
  against: Record<string, number>
  count: number
  /** How many agreements rested on a waiver that is no longer in force. */
  lapsed: number
  waivers: ReliedOn[]
  /** A sentence about `against`, or nothing. */
  summary: string
  /** What to do about it. */
  advice: string[]
  /** What whoever signs a cutover should know: the waivers, and what was forgiven. */
  notes: string[]
}

export function chargesOf(evidence: Evidence, terms: Terms): Charges {
  const { waivers, lapsed } = reliance(evidence, terms)
  const entries = setAside(evidence, terms)
  const lapse = merged(lapsed)
  // One agreement can rest on several waivers.
  lapse.count = Math.min(lapse.count, evidence.narrowlyWaived + evidence.partial)
  if (lapse.count > 0) entries.push([LAPSED_WAIVER, lapse])

  const isOutage = ([reason]: Entry): boolean => WEIGHTS[reason as Reason] === 'outage'
  const [outages, faults] = [entries.filter(isOutage), entries.filter((entry) => !isOutage(entry))]
  const progress = progressOf(evidence)
  const charged = [
    ...(wasBrief(merged(outages), progress) || isPast(merged(outages), progress, terms) ? [] : outages),
    ...(isPast(merged(faults), progress, terms) ? [] : faults),
  ]
  const forgiven = entries.filter((entry) => !charged.includes(entry))
  const against = Object.fromEntries(charged.map(([reason, { count }]) => [reason, count]))
  const { count } = merged(charged)

  const advice: string[] = []
  if (against[BROAD_WAIVER]) advice.push('A waiver of a whole body, table or status does not count, so narrow it.')
  if (against[RECURRING_DIFFERENCE])
    advice.push('A difference keeps recurring in inconclusive writes: see its finding.')
  if (against[LAPSED_WAIVER]) {
    const places = lapsed.slice(0, WAIVERS_NAMED).map(([key]) => visible(JSON.parse(key).at))
    advice.push(`No waiver holds any more at ${places.join(', ')}: renew it, or remove it to count afresh.`)
  }
  advice.push(
    `Once the cause is fixed, a new build starts afresh. On this one it takes ${numberText(terms.needed)} agreements in a row, and the last of those requests must be a day old unless they are under 1% of all.`,
  )
  const notes: string[] = []
  if (waivers.length > 0) notes.push(waiversText(waivers))
  if (forgiven.length > 0) notes.push(`Left out as brief or long past: ${requestsText(forgiven)}.`)
  const summary = count > 0 ? `Set aside, and counted against readiness: ${requestsText(charged)}.` : ''
  return { against, count, lapsed: lapse.count, waivers, summary, advice, notes }
}

function setAside({ against, served }: Evidence, { acceptPartial, maxMismatchRate }: Terms): Entry[] {
  const entries = Object.entries(against).filter(([reason]) => !(acceptPartial && reason === 'unfollowed'))
  // Served requests are not compared, so their failures are held against their own number first.
  const isOfServed = ([reason]: Entry): boolean => reason === 'fell-back' || reason === 'cutover-failed'
  const areRare = merged(entries.filter(isOfServed)).count <= maxMismatchRate * served
  return areRare ? entries.filter((entry) => !isOfServed(entry)) : entries
}

function reliance(evidence: Evidence, { waivers, now }: Terms): { waivers: ReliedOn[]; lapsed: Entry[] } {
  const relied = Object.entries(evidence.waivers)
  const current = relied.length > 0 ? waivers.filter((waiver) => now < expiryOf(waiver)) : []
  const inForce = new Map(current.map((waiver) => [waiverKey(waiver), waiver]))
  return {
    waivers: relied.flatMap(([key, { count }]) => {
      const waiver = inForce.get(key)
      return waiver ? { at: waiver.at, by: waiver.by, reason: waiver.reason, expires: waiver.expires, count } : []
    }),
    lapsed: relied.filter(([key]) => !inForce.has(key)),
  }
}

function merged(entries: Entry[]): Occurrences {
  const all = entries.map(([, occurrences]) => occurrences)
  return {
    count: all.reduce((sum, { count }) => sum + count, 0),
    first: Math.min(...all.map(({ first }) => first)),
    last: Math.max(...all.map(({ last }) => last)),
    at: Math.max(...all.map(({ at }) => at)),
  }
}

/** Whether it is over, and all the traffic from its first request to its last is a small share. A recurring one is not. */
function wasBrief({ count, first, last }: Occurrences, progress: number): boolean {
  return progress > last && count + last - first <= SMALL_SHARE * (progress + count)
}

/** Whether the requests since would meet the target by themselves, and it was small or long ago. */
function isPast({ count, last, at }: Occurrences, progress: number, { needed, now }: Terms): boolean {
  return progress - last >= needed && (count <= SMALL_SHARE * (progress + count) || now - at >= LONG_AGO_MS)
}

/** `600 requests (586 backoff, 14 unreachable)`. */
function requestsText(entries: Entry[]): string {
  const reasons = entries
    .toSorted(([, a], [, b]) => b.count - a.count)
    .map(([reason, { count }]) => `${numberText(count)} ${reason}`)
  return `${counted(merged(entries).count, 'request')} (${reasons.join(', ')})`
}

function waiversText(waivers: ReliedOn[]): string {
  const named = waivers
    .slice(0, WAIVERS_NAMED)
    .map(({ at, by, expires }) => visible(`${at} (signed by ${by}${expires ? `, until ${expires}` : ''})`))
  if (waivers.length > WAIVERS_NAMED) named.push(`and ${numberText(waivers.length - WAIVERS_NAMED)} more`)
  return `It rests on ${counted(waivers.length, 'waiver')}: ${named.join(', ')}.`
}
