import { withDeadline } from '../../../packages/runtime/deadline.js'
import { causeOf } from '../../../packages/runtime/outage-log.js'
import { UsageError } from '../../../packages/runtime/usage-error.js'

const MAX_SKEW_MS = 1000
const MAX_NAMED = 5

/** A `fault` keeps something from being verified. A `warning` may be meant. */
export interface Remark {
  level: 'ok' | 'warning' | 'fault'
  text: string
  mend?: string
}

export interface Check {
  name: string
  /** What to do if `run` fails or takes too long. A `UsageError` says that itself. */
  mend?: string
  /** Remarks that do not apply are falsy. */
  run(): Promise<(Remark | false | undefined)[]>
}

export const ok = (text: string): Remark => ({ level: 'ok', text })
export const warning = (text: string, mend: string): Remark => ({ level: 'warning', text, mend })
export const fault = (text: string, mend?: string): Remark => ({ level: 'fault', text, mend })

export async function runCheck({ run, mend }: Check, timeoutMs: number): Promise<Remark[]> {
  try {
    return (await withDeadline(timeoutMs, 'It', run())).flatMap((remark) => remark || [])
  } catch (error) {
    return [fault(causeOf(error), error instanceof UsageError ? undefined : mend)]
  }
}

/** For a clock that showed `theirs`, to within `slackMs`, at some moment between `askedAt` and now. */
export function skew(level: Remark['level'], theirs: number, askedAt: number, slackMs = 0): Remark | false {
  const [ahead, behind] = [theirs - Date.now(), askedAt - theirs - slackMs]
  const by = Math.max(ahead, behind)
  const text = `Its clock is ${Math.round(by / 1000)} s ${ahead > 0 ? 'ahead of' : 'behind'} this machine's`
  return by > MAX_SKEW_MS && { level, text, mend: 'Keep the clocks of both in step, with NTP.' }
}

export function tooOld(product: string, version: string, least: string): Remark | false {
  const isOlder = version.localeCompare(least, 'en', { numeric: true }) < 0
  return isOlder && fault(`${product} ${version} is too old`, `Use ${product} ${least} or newer.`)
}

export function listed(names: string[]): string {
  const more = names.length - MAX_NAMED
  return names.slice(0, MAX_NAMED).join(', ') + (more > 0 ? ` and ${more} more` : '')
}
