import { sampleKey } from '../../apis/sampling.js'
import type { Cutover } from '../../model/settings/cutover.js'
import { headerValues, withoutHeaders } from '../../model/traffic/headers.js'
import type { Call } from '../call.js'

const ADDRESSING = ['x-forwarded-for', 'x-real-ip', 'forwarded']
const IDENTIFYING = /auth|cookie|api-?key|session|user|client/

/** Two ways to tell a request's client from others: by its address, and by who it says it is. */
export function clientOf({ headers, socket }: Call, { stickyBy }: Cutover): string[] {
  const address = ADDRESSING.map((name) => headerValues(headers, name).join()).find(Boolean) ?? socket.remoteAddress
  const identity = sampleKey(stickyBy, headers) ?? withoutHeaders(headers, (name) => !IDENTIFYING.test(name))
  return [String(address), String(identity)]
}
