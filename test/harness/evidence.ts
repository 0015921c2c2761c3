import type { Outcome } from '../../packages/model/verdicts/outcome.js'
import { addOutcome, emptyEvidence, type Sketches } from '../../packages/report/evidence.js'
import { assess, DEFAULT_CRITERIA, type Subject } from '../../packages/report/readiness.js'

function bitsIn(...sketches: (Uint8Array | undefined)[]) {
  const [one, other] = sketches
  let bits = 0
  for (let i = 0; i < 256; i++) for (let byte = (one?.[i] ?? 0) | (other?.[i] ?? 0); byte; byte >>= 1) bits += byte & 1
  return bits
}

/** The evidence of one build, kept in memory as the store keeps it in a row. */
export function buildInMemory() {
  const evidence = emptyEvidence()
  const sketches: Sketches = {}
  return {
    add: (outcome: Outcome) => addOutcome(evidence, sketches, outcome),
    assess({ criteria, ...subject }: Partial<Subject> = {}) {
      const { matched, partlyMatched, answers } = sketches
      const bits = { matched: bitsIn(matched), agreed: bitsIn(matched, partlyMatched), answers: bitsIn(answers) }
      const defaults = { build: 'a', waivers: [], isWrite: false, now: Date.now() }
      return assess({ ...defaults, evidence, bits, criteria: { ...DEFAULT_CRITERIA, ...criteria }, ...subject })
    },
  }
}

export function assessOutcomes(outcomes: Outcome[], subject?: Partial<Subject>) {
  const build = buildInMemory()
  for (const outcome of outcomes) build.add(outcome)
  return build.assess(subject)
}
