import { type Checked, GOOD_OUTCOMES, tablesWritten } from '../scenarios/check.js'
import { digestOf } from '../scenarios/suite.js'
import type { Requirement } from './contract.js'

export interface Covered extends Requirement {
  /** Undefined if it cannot be measured. */
  seen: number | undefined
}

/** Only steps that were compared and agreed count, and the same request counts once. */
export function coverageOf(requirements: Requirement[], checks: Checked[]): Covered[] {
  const samples = new Map<string, Set<string>>()
  const count = (key: string, sample: string): void =>
    void samples.set(key, (samples.get(key) ?? new Set()).add(sample))
  for (const { name, outcome, steps } of checks) {
    if (GOOD_OUTCOMES.includes(outcome)) count(`scenario ${name}`, name)
    const agreed = steps.filter(({ verdict }) => verdict === 'match' || verdict === 'waived')
    // With no baseline, nothing judges a step's rows but the expectations of the whole scenario.
    for (const table of tablesWritten(
      outcome === 'verified' ? steps : agreed.filter(({ baseline }) => baseline),
    ).keys())
      count(`table ${table}`, name)
    for (const { api, request, kept, baseline } of agreed) {
      if (!request || !kept.response) continue
      // A waiver of the status must not turn legacy's refusal into a success.
      const { status } = kept.response
      if (baseline && baseline.response?.status !== status) continue
      const sample = digestOf([request.url, request.body])
      count(`status ${api.id} ${status}`, sample)
      if (status < 400) count(`api ${api.id}`, sample)
    }
  }
  return requirements.map((requirement) => ({ ...requirement, seen: samples.get(requirement.key)?.size ?? 0 }))
}
