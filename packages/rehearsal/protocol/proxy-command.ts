import { randomUUID } from 'node:crypto'
import type { Stop } from '../../model/writes/prediction.js'
import type { Keys } from '../../secret/keys.js'
import { seal, unseal } from '../../secret/seal.js'
import type { Rehearsed, Stopped } from './reply.js'
import { joinHead, type RehearsalBudget, splitHead } from './request.js'

/** Where the database proxy takes a gateway's commands, on the port that also serves SQL. */
export const CONTROL_PATH = '/.understudy/control'
export const DEFAULT_PROXY_PORT = 6432
/** How long the proxy stays reserved, after a deadline, for an instance that may still be working on the request. */
export const LINGER_MS = 10_000
/** A command is good for one use within this time, which leaves room for clocks that differ a little. */
const LIFETIME_MS = 30_000
const PURPOSE = 'proxy order'

/** What a gateway can ask. `turn` is the id of the proof or rehearsal that reserves the proxy. */
export interface ProxyCommands {
  /** Keeps all statements waiting until `release`, for `ms` at most. */
  hold: { turn: string; ms: number }
  release: { turn: string }
  /** With `connections`, it is refused unless they are still those of the proof. An `isolated` instance cannot bypass the proxy. */
  open: { turn: string; connections?: string; isolated?: boolean } & Required<RehearsalBudget>
  /** Asks whether this rehearsal is open, and changes nothing. */
  status: { turn: string }
  /** `alone`: no other write was on its way to legacy. `accepted`: the instance answered with success. */
  finish: { turn: string; alone: boolean; accepted: boolean }
}

/** The instance has a connection that goes straight to the database. */
export interface Bypass {
  outcome: 'bypass'
  detail: string
}

/** Another proof or rehearsal has reserved the proxy, or this reservation has ended. */
interface Busy {
  outcome: 'busy'
}

export interface ProxyReplies {
  hold: { outcome: 'holding' } | Busy
  /** `connections` changes whenever a client comes or goes. */
  release: { outcome: 'released'; held: number; connections: string } | Busy
  open:
    | { outcome: 'open'; connections: string }
    | { outcome: 'changed' }
    | { outcome: 'stopped'; stop: Stop }
    | Bypass
    | Busy
  status: { outcome: 'open' | 'closed' }
  /** The sealed prediction follows the answer. `ageMs` is the time since the rehearsal ended. */
  finish:
    | (Pick<Rehearsed, 'outcome' | 'outbound' | 'urgent'> & { ageMs: number; statements: number })
    | Stopped
    | Bypass
    | Busy
}

export type ProxyCommand = { [V in keyof ProxyCommands]: { verb: V; terms: ProxyCommands[V] } }[keyof ProxyCommands] & {
  id: string
  /** By the gateway's clock. */
  expires: number
}

/** Encrypts a command under a new id, which the proxy accepts once. */
export function sealCommand<V extends keyof ProxyCommands>(
  keys: Keys,
  verb: V,
  terms: ProxyCommands[V],
): { id: string; body: Buffer } {
  const id = randomUUID()
  return { id, body: seal(keys, PURPOSE, joinHead({ id, expires: Date.now() + LIFETIME_MS, verb, terms })) }
}

/** Undefined unless `body` was made with the same secret. The caller checks `expires`, and that `id` is new. */
export function openCommand(keys: Keys, body: Buffer): ProxyCommand | undefined {
  const plain = unseal(keys, PURPOSE, body)
  return plain && splitHead<ProxyCommand>(plain)[0]
}

/** Encrypts a reply so that it opens only as the reply to the command `id`. */
export function sealReply(
  keys: Keys,
  id: string,
  answer: ProxyReplies[keyof ProxyCommands],
  ...rest: Buffer[]
): Buffer {
  return seal(keys, `proxy answer ${id}`, joinHead(answer, ...rest))
}

/** Undefined unless `body` is the proxy's reply to the command `id`. */
export function openReply<V extends keyof ProxyCommands>(
  keys: Keys,
  id: string,
  body: Buffer,
): [ProxyReplies[V], Buffer] | undefined {
  const plain = unseal(keys, `proxy answer ${id}`, body)
  return plain && splitHead<ProxyReplies[V]>(plain)
}
