import type { IncomingMessage, ServerResponse } from 'node:http'
import { Tap, type TapLimits } from './tap.js'

/** A request is held back for no longer than this while its body arrives. */
export const BODY_WAIT_MS = 1000

/** A request's whole body, which stays there for its real reader; undefined if it is too large or too slow. */
export async function peekBody(
  req: IncomingMessage,
  res: ServerResponse,
  limits: TapLimits,
): Promise<Buffer | undefined> {
  const tap = new Tap(req, res, limits, { captured() {}, missed() {} })
  let body: Buffer | undefined
  await tap.hold(BODY_WAIT_MS, async (arrived) => {
    body = arrived
  })
  tap.detach()
  return body
}
