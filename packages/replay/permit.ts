import { switchedOff } from '../apis/admission.js'
import type { Api, Directory } from '../apis/directory.js'
import { resolvedSegments } from '../apis/off-routes.js'
import type { RequestHead } from '../apis/router.js'
import { holdsToken } from '../mask/token.js'
import { actionAmong, actionInQuery } from '../model/settings/actions.js'
import { parseApiName } from '../model/settings/api-name.js'
import type { CandidateSettings } from '../model/settings/settings.js'
import type { CapturedRequest } from '../model/traffic/exchange.js'
import { type Origin, queryOf } from '../model/traffic/origin.js'
import type { SkipReason } from '../model/verdicts/verdict.js'
import type { Keys } from '../secret/keys.js'
import { REPLAY_HEADER, replayMarker } from '../secret/replay-mark.js'
import type { OutgoingRequest } from './client.js'
import { mayBeDisguisedWrite } from './disguise.js'
import { addressedTo } from './request.js'

// Whatever sends a request a second time asks here first: the verifier, a retry, a replayed file and the console.

export interface Replay extends OutgoingRequest {
  /** The lower-case names of the masked headers that are left out, and that no setting replaces. */
  withheld: string[]
}

export type Refusal = { verdict: 'skipped'; reason: SkipReason } | { verdict: 'error'; reason: 'no-credentials' }

export interface ReplayOptions {
  /** How to address the request to legacy. By default it goes to the candidate, under the API's settings. */
  toLegacy?: CandidateSettings
  /** The request comes from a masked recording or example. */
  masked?: boolean
}

export type Replayer = (
  directory: Directory,
  api: Api,
  request: CapturedRequest,
  options?: ReplayOptions,
) => Replay | Refusal

/** Why sending a request again might do harm, or is not wanted. Undefined only for a read of an API that is on. */
export function whyNotSentAgain(directory: Directory, api: Api, request: CapturedRequest): SkipReason | undefined {
  return switchedOff(directory, api, request.method) ?? whyMayWrite(directory, api, request)
}

/** Why one request of a read API may change data all the same. */
export function whyMayWrite(directory: Directory, api: Api, request: RequestHead): SkipReason | undefined {
  if (mayBeDisguisedWrite(request, api.persistedQueries)) return 'unsafe-method'
  if (directory.mayReachOffRoute(api, request)) return 'off'
  return hidesAction(api, request) ? 'action' : undefined
}

/** Whether a request names an action where its API's name does not, as `/users/logout` under `GET /users/:id`. */
function hidesAction({ name, isDeclaredRead }: Api, { url }: RequestHead): boolean {
  if (isDeclaredRead) return false
  const { segments: own, label } = parseApiName(name)
  if (actionAmong(resolvedSegments(url).map((segment) => (own.includes(segment) ? '' : segment)))) return true
  return label === undefined && actionInQuery(queryOf(url)) !== undefined
}

/** Gives the only function that makes replays. It refuses a request, or gives it addressed and with the replay mark. */
export function replayer(keys: Keys, candidate: Origin): Replayer {
  const mark = replayMarker(keys)
  return (directory, api, request, { toLegacy, masked } = {}) => {
    const to = toLegacy ?? api.settings.candidate
    const reason = whyNotSentAgain(directory, api, request)
    if (reason) return { verdict: 'skipped', reason }
    const { method, url, body } = request
    // With a token in place of a value it would be another request, and its answer would prove nothing.
    if (masked && holdsToken(`${url} ${body.toString('latin1')}`))
      return { verdict: 'skipped', reason: 'masked-request' }
    const { headers, withheld } = masked
      ? withoutMaskedHeaders(request, to)
      : { headers: request.headers, withheld: [] }
    const addressed = addressedTo({ url, headers }, to, toLegacy ? undefined : candidate)
    if (!addressed) return { verdict: 'error', reason: 'no-credentials' }
    addressed.headers.push(REPLAY_HEADER, mark())
    return { method, path: addressed.path, headers: addressed.headers, body, withheld }
  }
}

function withoutMaskedHeaders(request: CapturedRequest, to: CandidateSettings): Pick<Replay, 'headers' | 'withheld'> {
  const headers: string[] = []
  const withheld: string[] = []
  for (let i = 0; i < request.headers.length; i += 2) {
    const [key, value] = request.headers.slice(i, i + 2) as [string, string]
    const name = key.toLowerCase()
    if (holdsToken(key)) continue
    if (!holdsToken(value)) {
      headers.push(key, value)
      continue
    }
    const cookies = name === 'cookie' ? value.split(/; */).filter((pair) => !holdsToken(pair)) : []
    if (cookies.length) headers.push(key, cookies.join('; '))
    if (!Object.hasOwn(to.headers ?? {}, name)) withheld.push(name)
  }
  return { headers, withheld }
}
