import { withDeadline } from '../../../packages/runtime/deadline.js'
import { causeOf } from '../../../packages/runtime/log.js'
import { UsageError } from '../../../packages/runtime/usage-error.js'

const MAX_SKEW_MS = 1000
const MAX_NAMED = 5

/** A `fault` keeps something from being verified. A `warning` may be intended. */
export interface CheckResult {
  level: 'ok' | 'warning' | 'fault'
  text: string
  fix?: string
}

export interface Check {
  name: string
  /** What to do if `run` fails or takes too long. A `UsageError` says that itself. */
  fix?: string
  /** Results that do not apply are falsy. */
  run(): Promise<(CheckResult | false | undefined)[]>
}

export const ok = (text: string): CheckResult => ({ level: 'ok', text })
export const warning = (text: string, fix: string): CheckResult => ({ level: 'warning', text, fix })
export const fault = (text: string, fix?: string): CheckResult => ({ level: 'fault', text, fix })

/** Runs a check. An error or a timeout becomes a fault. */
export async function runCheck({ run, fix }: Check, timeoutMs: number): Promise<CheckResult[]> {
  try {
    return (await withDeadline(timeoutMs, 'It', run())).flatMap((result) => result || [])
  } catch (error) {
    return [fault(causeOf(error), error instanceof UsageError ? undefined : fix)]
  }
}

/** Reports a server's clock if it is off. It showed `theirs`, to within `slackMs`, between `askedAt` and now. */
export function skew(level: CheckResult['level'], theirs: number, askedAt: number, slackMs = 0): CheckResult | false {
  const [ahead, behind] = [theirs - Date.now(), askedAt - theirs - slackMs]
  const by = Math.max(ahead, behind)
  const text = `Its clock is ${Math.round(by / 1000)} s ${ahead > 0 ? 'ahead of' : 'behind'} this machine's`
  return by > MAX_SKEW_MS && { level, text, fix: 'Keep the clocks of both in step, with NTP.' }
}

/** A fault if `version` is below `least`. */
export function tooOld(product: string, version: string, least: string): CheckResult | false {
  const isOlder = version.localeCompare(least, 'en', { numeric: true }) < 0
  return isOlder && fault(`${product} ${version} is too old`, `Use ${product} ${least} or newer.`)
}

export function listed(names: string[]): string {
  const more = names.length - MAX_NAMED
  return names.slice(0, MAX_NAMED).join(', ') + (more > 0 ? ` and ${more} more` : '')
}
