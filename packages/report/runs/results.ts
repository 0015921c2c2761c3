import { foldedSlugs, SLUG_PARAMETER } from '../../apis/discovery.js'
import { apiId } from '../../model/settings/api-name.js'
import type { Difference } from '../../model/verdicts/difference.js'
import type { Evidence } from '../../model/verdicts/example.js'
import { EXAMPLES_PER_FINDING, findingId, MAX_FINDINGS_PER_API, type Sighting } from '../../model/verdicts/outcome.js'
import { type Counts, VERDICTS, type Verdict, zeroCounts } from '../../model/verdicts/verdict.js'
import { entryOf } from '../../runtime/maps.js'
import { type Excerpt, excerptOf } from '../causes.js'
import { exchangesIn, type KnownFinding, mapPlaceOf, movedTo } from '../map-keys.js'

const DIFFERENCES_PER_EXAMPLE = 3
const OVERFLOW: Sighting = { kind: 'value', place: '$', noise: false }

/** How one request ended. */
export interface Result {
  api: { id: string; name: string; declared?: boolean }
  verdict: Verdict
  reason?: string
  mismatch?: {
    /** Where the request came from, such as `line 7`. */
    position: string
    sightings: Sighting[]
    /** Masked. It is only asked for while a finding lacks examples. */
    evidence(): Evidence
  }
}

export interface ShownExample {
  position: string
  request: { method: string; url: string }
  differences: Difference[]
}

export interface Finding extends Sighting, Pick<KnownFinding, 'origin'> {
  id: string
  apiId: string
  api: string
  count: number
  examples: ShownExample[]
  excerpts: Excerpt[]
}

export interface ApiResults {
  id: string
  name: string
  counts: Counts
  /** By verdict and reason, such as `reasons.skipped['unsafe-method']`. */
  reasons: Partial<Record<Verdict, Record<string, number>>>
  findings: Finding[]
}

export interface Tally {
  add(result: Result): void
  /** By name, each with its commonest finding first. */
  apis(): ApiResults[]
}

type Books = Omit<ApiResults, 'findings'> & { findings: Map<string, Finding> }

/** Keeps the books of one run in memory, which grows with the findings and not with the requests. */
export function createTally(): Tally {
  const apis = new Map<string, Books>()
  const discovered = new Set<Books>()

  function booksOf({ id, name, declared }: Result['api']): Books {
    const books = entryOf(apis, id, () => ({ id, name, counts: zeroCounts(), reasons: {}, findings: new Map() }))
    if (!declared) discovered.add(books)
    if (name.includes(SLUG_PARAMETER)) books.name = name
    return books
  }

  function foldSlugs(): void {
    const targets = foldedSlugs([...discovered].map(({ name }) => name))
    for (const books of [...discovered]) {
      const name = targets.get(books.name)
      if (!name) continue
      addBooks(books, booksOf({ id: apiId(name), name }))
      apis.delete(books.id)
      discovered.delete(books)
    }
  }

  function note(api: Result['api'], findings: Map<string, Finding>, mismatch: NonNullable<Result['mismatch']>): void {
    const counted = new Set<Finding>()
    let evidence: Evidence | undefined
    const evidenceOf = (): Evidence => {
      evidence ??= mismatch.evidence()
      return evidence
    }
    for (const found of mismatch.sightings) {
      const map = findings.has(keyOf(found)) ? undefined : mapPlaceOf(found, findings.values(), evidenceOf)
      const seen = map ? movedTo(found, map.place) : found
      for (const replaced of map?.replaces ?? []) findings.delete(keyOf(replaced))
      const sighting = findings.size < MAX_FINDINGS_PER_API || findings.has(keyOf(seen)) ? seen : OVERFLOW
      const finding = entryOf(findings, keyOf(sighting), () => {
        const id = findingId(api.id, sighting)
        // This exchange is counted below.
        const count = exchangesIn(map?.replaces.filter((each) => !counted.has(each)) ?? [])
        const origin = mismatch.position
        return { id, apiId: api.id, api: api.name, ...sighting, origin, count, examples: [], excerpts: [] }
      })
      if (counted.has(finding)) continue
      counted.add(finding)
      finding.count++
      if (finding.examples.length === EXAMPLES_PER_FINDING) continue
      const { method, url } = evidenceOf().request
      const differences = evidenceOf().differences.filter((each) => keyOf(each) === keyOf(found))
      finding.examples.push({
        position: mismatch.position,
        request: { method, url },
        differences: differences.slice(0, DIFFERENCES_PER_EXAMPLE),
      })
      finding.excerpts.push(excerptOf(evidenceOf(), found))
    }
  }

  return {
    add({ api, verdict, reason, mismatch }) {
      const books = booksOf(api)
      books.counts[verdict]++
      if (reason) countReason(books, verdict, reason, 1)
      if (mismatch) note(books, books.findings, mismatch)
    },
    apis() {
      foldSlugs()
      return [...apis.values()]
        .map((api) => {
          const findings = [...api.findings.values()].map((finding) => ({ ...finding, api: api.name }))
          return { ...api, findings: findings.sort((a, b) => b.count - a.count) }
        })
        .sort((a, b) => a.name.localeCompare(b.name, 'en'))
    },
  }
}

function countReason({ reasons }: Books, verdict: Verdict, reason: string, count: number): void {
  const byReason = reasons[verdict] ?? {}
  byReason[reason] = (byReason[reason] ?? 0) + count
  reasons[verdict] = byReason
}

function addBooks(from: Books, to: Books): void {
  for (const verdict of VERDICTS) {
    to.counts[verdict] += from.counts[verdict]
    for (const [reason, count] of Object.entries(from.reasons[verdict] ?? {})) countReason(to, verdict, reason, count)
  }
  for (const [key, finding] of from.findings) {
    const { count = 0, examples = [], excerpts = [] } = to.findings.get(key) ?? {}
    to.findings.set(key, {
      ...finding,
      id: findingId(to.id, finding),
      apiId: to.id,
      count: count + finding.count,
      examples: [...examples, ...finding.examples].slice(0, EXAMPLES_PER_FINDING),
      excerpts: [...excerpts, ...finding.excerpts].slice(0, EXAMPLES_PER_FINDING),
    })
  }
}

function keyOf({ kind, place }: Pick<Sighting, 'kind' | 'place'>): string {
  return `${kind} ${place}`
}

export function totalOf(apis: ApiResults[]): Counts {
  const total = zeroCounts()
  for (const { counts } of apis) for (const verdict of VERDICTS) total[verdict] += counts[verdict]
  return total
}

/** Whether anything was shown to agree. Without that, having no mismatch proves nothing. */
export function hasAgreement({ match, waived, partial }: Counts): boolean {
  return match + waived + partial > 0
}

/** `problems` are faults of the input that keep a run from counting as passed. */
export function exitStatusOf(apis: ApiResults[], problems: string[]): 0 | 1 | 2 {
  const total = totalOf(apis)
  if (total.mismatch + total.error > 0) return 1
  return problems.length > 0 || !hasAgreement(total) ? 2 : 0
}
