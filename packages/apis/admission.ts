import { isSafeMethod } from '../model/settings/api-name.js'
import type { SkipReason } from '../model/verdicts/verdict.js'
import type { Api, Directory } from './directory.js'
import type { RequestHead } from './router.js'
import { isSampled } from './sampling.js'

/** The reason to skip a request because of `paused`, or its API's switch or mode, if there is one. */
export function switchedOff(directory: Directory, api: Api, method: string): SkipReason | undefined {
  if (directory.global.paused) return 'paused'
  const { mode, verify } = api.settings
  if (mode !== 'off' && !verify) return 'off'
  if (mode === 'read') return undefined
  return isSafeMethod(method) ? 'off' : 'unsafe-method'
}

/**
 * The reason to skip a live request, or undefined to verify it. An admitted request counts against its API's rate
 * limit, which `sharers` processes divide equally.
 */
export function whyNotAdmitted(
  directory: Directory,
  api: Api,
  request: RequestHead,
  now: number,
  sharers: number,
): SkipReason | undefined {
  const off = switchedOff(directory, api, request.method)
  const isRehearsed = api.settings.mode === 'write' && api.settings.verify
  if (off === 'paused' || (off && !isRehearsed)) return off
  if (!api.inWindow(now)) return 'window'
  const { ratio, sampleBy, maxPerSecond } = api.settings
  if (!isSampled(ratio, sampleBy, request.headers)) return 'ratio'
  return api.underRate(now, maxPerSecond / sharers) ? undefined : 'rate'
}
