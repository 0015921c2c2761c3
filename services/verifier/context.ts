import type { Directory } from '../../packages/apis/directory.js'
import type { JudgeOf } from '../../packages/judge/judge.js'
import type { Outcome } from '../../packages/model/verdicts/outcome.js'
import type { Log } from '../../packages/runtime/log.js'
import type { RunTask } from './offload.js'
import type { Sampler } from './recording/examples.js'

/** What verifying a read and verifying a write both use. */
export interface VerifierContext {
  /** The settings now in force, which may have changed since an exchange was captured. */
  directory(): Directory
  judgeOf: JudgeOf
  run: RunTask
  sampler: Sampler
  log: Log
}

/** How one exchange ended. */
export type Result = Omit<Outcome, 'api' | 'at' | 'count'>
