import type { Api } from '../../../packages/apis/directory.js'
import type { Exchange, Observation } from '../../../packages/model/traffic/exchange.js'
import { WRITE_SIGNS, type WriteSign } from '../../../packages/model/verdicts/write-signs.js'
import { writeSigns } from '../../../packages/replay/write-signs.js'
import type { Log } from '../../../packages/runtime/log.js'

/** Switches off each read API whose replay is seen to write. */
export interface WritingReads {
  /** Takes the candidate's answer to a replay, and whether it differs from legacy's. */
  note(api: Api, exchange: Exchange, answer: Observation, differs: boolean): void
  /** Whether an API has been seen to write, and the settings do not say so yet. */
  has(api: Api): boolean
}

/** `switchOff` resolves once the API is off in the settings. */
export function writingReads(switchOff: (api: Api, sign: WriteSign) => Promise<void>, log: Log): WritingReads {
  const signOf = writeSigns()
  const pending = new Set<string>()
  return {
    has: ({ id }) => pending.has(id),
    note(api, exchange, answer, differs) {
      const sign = pending.has(api.id) ? undefined : signOf(exchange, answer, differs)
      if (!sign) return
      log.warn({ api: api.id }, `${WRITE_SIGNS[sign]} The API is switched off.`)
      pending.add(api.id)
      void switchOff(api, sign).finally(() => pending.delete(api.id))
    },
  }
}
