import type { Run } from '../../database/run.js'
import { OWN_NAME } from './classify.js'

const STEP = `${OWN_NAME}step`

/** SQL that travels with the work: ahead of the savepoint, just inside it, before it is kept, and last of all. */
export interface ExtraSql {
  first?: string
  before?: string
  keep?: string
  last?: string
}

/**
 * Sends `work` in a savepoint, with all that must follow it, before any answer is awaited. If the work fails, so
 * does the message that keeps it, and the last one undoes it; otherwise that one undoes an empty savepoint.
 */
export async function inSavepoint<T>(run: Run, work: () => Promise<T>, extra: ExtraSql = {}): Promise<T> {
  const { first = '', before = '', keep = '', last = '' } = extra
  const sent = [
    run(`${first}; SAVEPOINT ${STEP}; ${before}`),
    work(),
    run(`${keep}; RELEASE ${STEP}; SAVEPOINT ${STEP}`),
    run(`ROLLBACK TO ${STEP}; RELEASE ${STEP}; ${last}`),
  ] as const
  const failed = (await Promise.allSettled(sent)).find(({ status }) => status === 'rejected')
  if (failed) throw (failed as PromiseRejectedResult).reason
  return sent[1]
}
