import { LRUCache } from 'lru-cache'
import type { Conflict } from '../../../packages/journal/footprint.js'
import { ANYTHING } from '../../../packages/journal/rivals.js'
import type { Difference } from '../../../packages/model/verdicts/difference.js'

/** A difference under `inconclusive` is a finding from this many times on. */
export const RECURRENCES = 5
/** How many such differences one undisturbed write of the same data makes up for, and how many in advance. */
const CREDIT = 3
const MAX_CREDIT = 30
const MAX_BUILDS = 2000
const MAX_PLACES = 500
const MAX_PARTS = 1000

interface Tally {
  times: number
  /** The times that undisturbed writes have not made up for. */
  open: number
  /** The data that other writers had changed. Empty if no such change accounts for the difference. */
  parts: Set<string>
}

export interface Recurring {
  /** These may be a fault that shows only where no verdict can be given, so the API is not ready. */
  standing: Difference[]
  /** Another writer accounts for these: writes of the same data often go undisturbed, and get a verdict. */
  explained: Difference[]
}

/** Follows the differences of inconclusive writes. `scope` names an API and a build. */
export interface Recurrence {
  /** Notes an inconclusive write, and gives those of its differences that keep recurring. */
  inconclusive(scope: string, differences: Difference[], conflicts: Conflict[]): Recurring
  /** Notes a write that got a verdict. `partsOfWrite` names the data that it depended on. */
  decided(scope: string, partsOfWrite: () => string[]): void
}

/** The tallies for particular data are many, so they have a scope of their own and do not crowd the others out. */
const byData = (scope: string): string => `${scope}\nby data`

export function recurrence(): Recurrence {
  const scopes = new LRUCache<string, LRUCache<string, Tally>>({
    max: 2 * MAX_BUILDS,
    memoMethod: () => new LRUCache({ max: MAX_PLACES, memoMethod: () => ({ times: 0, open: 0, parts: new Set() }) }),
  })
  return {
    inconclusive(scope, differences, conflicts) {
      const recurring: Recurring = { standing: [], explained: [] }
      const counted = new Set<Tally>()
      for (const difference of differences) {
        const causes = conflicts.filter((conflict) => accountsFor(conflict, difference, differences))
        const key = `${difference.kind} ${difference.place} ${causes.map(({ table }) => table)}`
        const parts = causes.flatMap((cause) => cause.parts)
        const tally = scopes.memo(scope).memo(key)
        // Undisturbed writes of other rows in the table must not make up for data that is always disturbed.
        const ofData = scopes.memo(byData(scope)).memo(`${key} ${parts}`)
        for (const each of [tally, ofData].filter((each) => !counted.has(each))) {
          counted.add(each)
          each.times++
          each.open++
          for (const part of parts) if (each.parts.size < MAX_PARTS) each.parts.add(part)
        }
        if (Math.max(tally.open, ofData.open) >= RECURRENCES) recurring.standing.push(difference)
        else if (tally.times >= RECURRENCES) recurring.explained.push(difference)
      }
      return recurring
    },

    decided(scope, partsOfWrite) {
      const tallies = scopes.get(scope)
      if (!tallies) return
      const used = [ANYTHING, ...partsOfWrite()]
      const credit = (tally: Tally): void => {
        if (used.some((part) => tally.parts.has(part))) tally.open = Math.max(-MAX_CREDIT, tally.open - CREDIT)
      }
      tallies.forEach(credit)
      scopes.get(byData(scope))?.forEach(credit)
    },
  }
}

/**
 * A changed input may account for any difference. An update of a row that the write changes too accounts only for the
 * status, for fields that are named after the updated columns, and for copies of their values.
 */
function accountsFor({ columns }: Conflict, difference: Difference, all: Difference[]): boolean {
  if (!columns || difference.kind === 'status') return true
  const plain = (text = ''): string => text.toLowerCase().replace(/[_"-]/g, '')
  const isNamed = ({ place }: Difference): boolean =>
    columns.some((column) => plain(place.slice(place.lastIndexOf('.'))).includes(plain(column)))
  const isCopied = (other: Difference): boolean =>
    plain(other.legacy) === plain(difference.legacy) && plain(other.candidate) === plain(difference.candidate)
  return isNamed(difference) || all.some((other) => isNamed(other) && isCopied(other))
}
