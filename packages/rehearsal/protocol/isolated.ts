import type { CapturedRequest, Observation } from '../../model/traffic/exchange.js'
import type { Keys } from '../../secret/keys.js'
import { OWN_HEADER_PREFIX } from '../../secret/replay-mark.js'
import { seal, unseal } from '../../secret/seal.js'
import { joinHead, splitHead } from './request.js'

/** The path that `understudy isolate` answers itself. A POST carries a sealed write. It may follow a base path. */
export const ISOLATED_PATH = '/.understudy/isolated'
/** In the answer to a GET of that path. */
export const ISOLATED_HEADER = `${OWN_HEADER_PREFIX}isolated`
const PURPOSE = 'isolated write'

export interface IsolatedWrite {
  /** The rehearsal that the database proxy must have open. */
  turn: string
  request: CapturedRequest
}

/** The command's answer, or why there is none. With `other-proxy`, it was not sent the write. */
export type IsolatedReply = Observation | 'unreachable' | 'timeout' | 'too-large' | 'other-proxy'

/**
 * Encrypts a write so that only `understudy isolate` can read it. Whatever else answers at the instance's address,
 * after a restart or behind a load balancer, has nothing to execute.
 */
export function sealIsolatedWrite(keys: Keys, { turn, request: { body, ...request } }: IsolatedWrite): Buffer {
  return seal(keys, PURPOSE, joinHead({ turn, request }, body))
}

/** Undefined unless `sealed` was made with the same secret. */
export function openIsolatedWrite(keys: Keys, sealed: Buffer): IsolatedWrite | undefined {
  const plain = unseal(keys, PURPOSE, sealed)
  if (!plain) return undefined
  const [{ turn, request }, body] = splitHead<IsolatedWrite>(plain)
  return { turn, request: { ...request, body } }
}

/** Encrypts a reply so that it opens only as the reply to the write of this `turn`. */
export function sealIsolatedReply(keys: Keys, turn: string, reply: IsolatedReply): Buffer {
  const plain =
    typeof reply === 'string'
      ? joinHead({ reply })
      : joinHead({ reply: { status: reply.status, headers: reply.headers } }, reply.body)
  return seal(keys, `isolated reply ${turn}`, plain)
}

export function openIsolatedReply(keys: Keys, turn: string, sealed: Buffer): IsolatedReply | undefined {
  const plain = unseal(keys, `isolated reply ${turn}`, sealed)
  if (!plain) return undefined
  const [{ reply }, body] = splitHead<{ reply: IsolatedReply }>(plain)
  return typeof reply === 'string' ? reply : { ...reply, body }
}
