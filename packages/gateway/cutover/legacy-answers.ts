import type { Api } from '../../apis/directory.js'
import type { HeaderList } from '../../model/traffic/headers.js'
import {
  countAnswer,
  REFUSALS,
  REMEMBERED_ANSWERS,
  type RefusalCounts,
  refusalOf,
} from '../../model/traffic/refusals.js'
import type { Outbox } from '../outbox.js'

/** With this many answers of its own, a gateway no longer needs the stored counts, which are older. */
const ENOUGH_ANSWERS = 1000

/** How often legacy refuses each API's requests, verified or not. The store keeps the counts for after a restart. */
export interface LegacyAnswers {
  note(api: Api, status: number, headers: () => HeaderList): void
  /** Undefined if legacy has never been seen to answer the API. */
  of(api: Api): RefusalCounts | undefined
}

export function legacyAnswers(outbox: Pick<Outbox, 'answered'>): LegacyAnswers {
  const seen = new Map<string, RefusalCounts>()
  return {
    note({ name }, status, headers) {
      if (status >= 500) return
      const refusal = refusalOf(status, headers)
      outbox.answered(name, refusal)
      const counts = countAnswer(seen, name, refusal)
      if (counts.answers > REMEMBERED_ANSWERS) for (const key of ['answers', ...REFUSALS] as const) counts[key] /= 2
    },
    of({ name, legacyAnswers: stored }) {
      const own = seen.get(name)
      return own && own.answers >= Math.min(stored?.answers ?? 0, ENOUGH_ANSWERS) ? own : stored
    },
  }
}
