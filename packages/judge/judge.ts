import { FULL_LIMITS, type Limits } from '../body/limits.js'
import { createMasker, type Masker } from '../mask/masker.js'
import { isBinaryBody } from '../mask/token.js'
import type { ApiSettings, GlobalSettings } from '../model/settings/settings.js'
import type { Observation } from '../model/traffic/exchange.js'
import type { Difference } from '../model/verdicts/difference.js'
import type { KeptObservation, ShapeNotes } from '../model/verdicts/example.js'
import type { Sighting } from '../model/verdicts/outcome.js'
import { type Kept, type MaskedAs, maskedValues, maskWithNotes, observationOf, shapesToTry } from './masked.js'
import { withContrast } from './notes.js'
import { type Judgement, type Pair, pairComparator } from './pair.js'
import { type ApiPolicy, buildIn, policyOf } from './policy.js'

/**
 * Gives the verdicts of one API. Live traffic, replayed files, suites and the console all put their pairs of
 * observations through it, so that they agree.
 */
export interface Judge {
  policy: ApiPolicy
  /** How much of a body it opens. */
  limits: Limits
  /** Judges real observations. With `uncapped` it lists every difference of two responses. */
  compare(pair: Pair, uncapped?: boolean): Judgement
  /** Judges observations that `keep` has masked under one key, by the notes that it gave. */
  compareKept(pair: Pair<KeptObservation>, notes: ShapeNotes[]): Judgement
  /** Masks what may have to be judged later. `as` is another masking than the API's own, such as a recording's. */
  keep<T>(mask: (masker: Masker) => T, as?: Partial<MaskedAs>): Kept<T>
  /** Masks what is only shown. */
  masker: Masker
  /** The candidate build that gave an answer; empty if unknown. */
  buildOf(answer: Observation): string
  /** The findings that differences belong to, each once. */
  sightings(differences: Difference[], noise: boolean): Sighting[]
}

export type JudgeOf = (global: GlobalSettings, api: { settings: ApiSettings }) => Judge

/** Gives each API's judge, made once for as long as its settings stand. */
export function judges(maskKey: Buffer, limits = FULL_LIMITS): JudgeOf {
  const made = new WeakMap<object, Judge>()
  return (global, api) => {
    let judge = made.get(api)
    if (!judge) {
      judge = createJudge(policyOf(global, api.settings), maskKey, limits)
      made.set(api, judge)
    }
    return judge
  }
}

export function createJudge(policy: ApiPolicy, maskKey: Buffer, limits: Limits = FULL_LIMITS): Judge {
  const compare = pairComparator(policy, limits)
  const masker = createMasker(policy.masking, maskKey, { limits })
  const shapes = shapesToTry(policy.rules)
  return {
    policy,
    limits,
    compare,
    masker,
    compareKept({ legacy, candidate, context, ...effects }, notes) {
      const judgement = compare({
        ...effects,
        legacy: observationOf(legacy),
        candidate: observationOf(candidate),
        context: { ...context, masked: maskedValues(notes, maskKey) },
      })
      // An offset into the stand-in for a binary body means nothing to a reader.
      const differences = judgement.differences.map((each) =>
        each.kind === 'bytes' && each.place === '$.body'
          ? { ...each, at: each.place, legacy: described(legacy), candidate: described(candidate) }
          : withContrast(each, notes),
      )
      return { ...judgement, differences }
    },
    keep: (mask, as) => maskWithNotes({ masking: policy.masking, key: maskKey, shapes, limits, ...as }, mask),
    buildOf: ({ headers }) => buildIn(headers, policy.buildHeader) ?? policy.buildName,
    sightings(differences, noise) {
      const found = new Map<string, Sighting>()
      for (const { kind, place, suggestion, rule } of differences) {
        const key = `${kind} ${place}`
        if (found.has(key)) continue
        const suggested = suggestion && { ...suggestion, at: masker.place(suggestion.at) }
        found.set(key, { kind, place: masker.place(place), noise, suggestion: suggested, rule })
      }
      return [...found.values()]
    },
  }
}

function described({ body }: KeptObservation): string {
  return JSON.stringify(isBinaryBody(body) ? body : `${Buffer.byteLength(body)} bytes`)
}
