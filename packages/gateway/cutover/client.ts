import type { IncomingMessage } from 'node:http'
import { sampleKey } from '../../apis/sampling.js'
import type { Cutover } from '../../model/settings/cutover.js'
import { withoutHeaders } from '../../model/traffic/headers.js'

const IDENTIFYING = /auth|cookie|api-?key|session|user|client/

/** Two ways to tell a request's client from others: by its address, and by who it says it is. */
export function clientOf({ headers, rawHeaders, socket }: IncomingMessage, { stickyBy }: Cutover): string[] {
  const address = headers['x-forwarded-for'] ?? headers['x-real-ip'] ?? headers.forwarded ?? socket.remoteAddress
  const identity = sampleKey(stickyBy, rawHeaders) ?? withoutHeaders(rawHeaders, (name) => !IDENTIFYING.test(name))
  return [String(address), String(identity)]
}
