import { isSafeMethod } from '../model/settings/api-name.js'
import type { SkipReason } from '../model/verdicts/verdict.js'
import type { Api, Directory } from './directory.js'
import type { RequestHead } from './router.js'
import { isSampled } from './sampling.js'

/** Why the switches keep a request from being replayed, if they do. */
export function switchedOff(directory: Directory, api: Api, method: string): SkipReason | undefined {
  if (directory.global.paused) return 'paused'
  if (api.settings.mode === 'read') return undefined
  return isSafeMethod(method) ? 'off' : 'unsafe-method'
}

/**
 * Why a request of live traffic is not to be verified, if it is not. Each call may use up rate, of which this
 * process has one share in `sharers`.
 */
export function whyNotAdmitted(
  directory: Directory,
  api: Api,
  request: RequestHead,
  now: number,
  sharers: number,
): SkipReason | undefined {
  const off = switchedOff(directory, api, request.method)
  if (off === 'paused' || (off && api.settings.mode !== 'write')) return off
  if (!api.inWindow(now)) return 'window'
  const { ratio, sampleBy, maxPerSecond } = api.settings
  if (!isSampled(ratio, sampleBy, request.headers)) return 'ratio'
  return api.underRate(now, maxPerSecond / sharers) ? undefined : 'rate'
}
