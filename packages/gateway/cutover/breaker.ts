import type { Rollback } from '../../model/settings/cutover.js'

const FEWEST_FAULTS = 5

/**
 * Watches how the candidate serves one API. Each call reports one request, with its fault if it had one, and gives the
 * commoner cause if it is time to roll back: five faults in a row, or at least five and more than `maxRate` of recent requests.
 */
export function breaker(maxRate: number): (fault?: Rollback['cause']) => Rollback['cause'] | undefined {
  const recent = Math.ceil((2 * FEWEST_FAULTS) / maxRate)
  let faults: { request: number; cause: Rollback['cause'] }[] = []
  let requests = 0
  return (cause) => {
    requests++
    if (!cause || maxRate >= 1) return undefined
    faults = [...faults.filter(({ request }) => request > requests - recent), { request: requests, cause }]
    const inARow = faults.at(-FEWEST_FAULTS)?.request === requests - FEWEST_FAULTS + 1
    const tooMany = faults.length >= FEWEST_FAULTS && faults.length > maxRate * Math.min(requests, recent)
    if (!inARow && !tooMany) return undefined
    const like = faults.filter((fault) => fault.cause === cause)
    return 2 * like.length > faults.length ? cause : faults.find((fault) => fault.cause !== cause)?.cause
  }
}
