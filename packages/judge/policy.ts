import type { Masking, Rule, Waiver } from '../model/settings/rule.js'
import type { ApiSettings, GlobalSettings } from '../model/settings/settings.js'
import { type HeaderList, headerValue } from '../model/traffic/headers.js'

const DEFAULT_BUILD_HEADER = 'x-build'

/** All the settings that bear on the verdicts of one API. */
export interface ApiPolicy {
  rules: Rule[]
  waivers: Waiver[]
  masking: Masking
  /** The header that names the candidate's build, and is not compared. */
  buildHeader: string
  /** The build of an answer without that header. */
  buildName: string
}

export function buildHeaderOf({ build }: GlobalSettings): string {
  return build.header ?? DEFAULT_BUILD_HEADER
}

/** The build that an answer names in the header `name`, if it names one. */
export function buildIn(headers: HeaderList, name: string): string | undefined {
  return headerValue(headers, name)?.slice(0, 100) || undefined
}

/** An API's own settings and the global ones apply together. */
export function policyOf(global: GlobalSettings, own: Pick<ApiSettings, 'rules' | 'waivers' | 'masking'>): ApiPolicy {
  return {
    rules: [...own.rules, ...global.rules],
    waivers: [...own.waivers, ...global.waivers],
    masking: {
      add: [...global.masking.add, ...own.masking.add],
      exempt: [...global.masking.exempt, ...own.masking.exempt],
    },
    buildHeader: buildHeaderOf(global),
    buildName: global.build.name ?? '',
  }
}
