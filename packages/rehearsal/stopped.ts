import type { Stop, StopReason } from '../model/writes/prediction.js'

/** Ends a rehearsal without a prediction. The application sees it as the error of the call that caused it. */
export class RehearsalStopped extends Error {
  override name = 'RehearsalStopped'
  readonly stop: Stop

  constructor(reason: StopReason, detail: string) {
    super(`Understudy stopped this rehearsal (${reason}): ${detail}`)
    this.stop = { reason, detail }
  }
}
