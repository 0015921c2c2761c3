import type { Api } from '../apis/directory.js'
import { createComparator, createValueComparator, type ValueComparator } from '../compare/comparator.js'
import type { Context } from '../compare/headers.js'
import { createMasker, type Masker } from '../mask/masker.js'
import type { Masking } from '../model/settings/rule.js'
import type { GlobalSettings } from '../model/settings/settings.js'
import type { Exchange, Observation } from '../model/traffic/exchange.js'
import { headerValue } from '../model/traffic/headers.js'
import type { Origin } from '../model/traffic/origin.js'
import type { Difference } from '../model/verdicts/difference.js'
import type { Sighting } from '../model/verdicts/outcome.js'

const DEFAULT_BUILD_HEADER = 'x-build'

type Named = Pick<Origin, 'host' | 'port'>

/** What it takes to compare the answers of one API, under its own settings and the global ones. */
export interface Judge {
  compare: ReturnType<typeof createComparator>
  compareValues: ValueComparator
  masker: Masker
  /** The candidate build that gave an answer; empty if unknown. */
  buildOf(answer: Observation): string
  /** The findings that differences belong to, each once. */
  sightings(differences: Difference[], noise: boolean): Sighting[]
}

export type JudgeOf = (global: GlobalSettings, api: Pick<Api, 'settings'>) => Judge

/** Gives each API's judge, made once for as long as its settings stand. */
export function judges(maskKey: Buffer): JudgeOf {
  const made = new WeakMap<object, Judge>()
  return (global, api) => {
    let judge = made.get(api)
    if (!judge) {
      judge = createJudge(global, api, maskKey)
      made.set(api, judge)
    }
    return judge
  }
}

/** The global paths and an API's own, which apply together. */
export function maskingOf(global: GlobalSettings, { settings }: Pick<Api, 'settings'>): Masking {
  return {
    add: [...global.masking.add, ...settings.masking.add],
    exempt: [...global.masking.exempt, ...settings.masking.exempt],
  }
}

function createJudge(global: GlobalSettings, { settings }: Pick<Api, 'settings'>, maskKey: Buffer): Judge {
  const { header = DEFAULT_BUILD_HEADER, name = '' } = global.build
  const masker = createMasker(maskingOf(global, { settings }), maskKey)
  const policy = { rules: [...settings.rules, ...global.rules], waivers: [...settings.waivers, ...global.waivers] }
  return {
    masker,
    compare: createComparator({ ...policy, ignoreHeaders: [header] }),
    compareValues: createValueComparator(policy),
    buildOf: ({ headers }) => headerValue(headers, header)?.slice(0, 100) || name,
    sightings(differences, noise) {
      const found = new Map<string, Sighting>()
      for (const { kind, place, suggestion } of differences) {
        const key = `${kind} ${place}`
        if (found.has(key)) continue
        const rule = suggestion && { ...suggestion, at: masker.place(suggestion.at) }
        found.set(key, { kind, place: masker.place(place), noise, suggestion: rule })
      }
      return [...found.values()]
    },
  }
}

/**
 * A system names itself by its own address, by the `Host` it was sent, or by that name with its own port, as nginx
 * does. The candidate may also be configured with the public name, which is the client's `Host`.
 */
export function contextOf({ request, at }: Exchange, legacy: Named | undefined, candidate: Named): Context {
  const host = headerValue(request.headers, 'host')
  const namesOf = (system: Named | undefined): string[] => {
    const names = system ? [system.host] : []
    if (host) names.push(host)
    if (host && system?.port) names.push(`${host.replace(/:\d+$/, '')}:${system.port}`)
    return names
  }
  return { request, at, legacyHosts: namesOf(legacy), candidateHosts: namesOf(candidate) }
}
