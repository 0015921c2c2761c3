import type { Observation } from '../../../packages/model/traffic/exchange.js'
import { replayNoteIn } from '../../../packages/model/traffic/replay-note.js'
import type { Reason } from '../../../packages/model/verdicts/verdict.js'

/** Why a difference in this answer may be the write library's doing, and not the candidate's. */
export function doubtAbout({ headers }: Observation): Reason | undefined {
  const note = replayNoteIn(headers)
  if (note === 'call') return 'blocked-call'
  return note === 'memory' ? 'rehearsed-state' : undefined
}
