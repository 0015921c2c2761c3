import type { Observation } from '../../model/traffic/exchange.js'
import { headerValue } from '../../model/traffic/headers.js'
import {
  lacksJournal,
  type OutboundCall,
  type Prediction,
  type Span,
  type Stop,
} from '../../model/writes/prediction.js'
import type { Keys } from '../../secret/keys.js'
import { OWN_HEADER_PREFIX } from '../../secret/replay-mark.js'
import { seal, unseal } from '../../secret/seal.js'
import { joinHead, splitHead } from './request.js'

export const REFUSAL_HEADER = `${OWN_HEADER_PREFIX}refused`
/** The value of that header when an instance that rehearses turns a client's request away, unexecuted. */
export const REHEARSING = 'rehearsing'
/** Marks a request that the gateway has cut over. */
export const CUTOVER_HEADER = `${OWN_HEADER_PREFIX}cutover`
const REFUSALS = ['wrong-secret', 'expired', 'reused', 'too-large'] as const
export type Refusal = (typeof REFUSALS)[number]

export interface Rehearsed {
  outcome: 'rehearsed'
  response: Observation
  outbound: OutboundCall[]
  /** When the handler ran, by the candidate's clock. */
  run: Span
  /** This process's `performance.now()` at the rehearsal's end. Legacy's window is measured from it. */
  endedAt: number
  /** How long its transaction was open, by the database's clock. */
  openMs?: number
  /** Whether the verifier must read the database before the next write may take the write lock. */
  urgent: boolean
  /** Absent if the prediction went to Redis. */
  sealedPrediction?: Buffer
}

export interface Stopped {
  outcome: 'stopped'
  stop: Stop
  outbound: OutboundCall[]
}

/** After any of these the candidate holds no lock. A refused rehearsal never reached the application. */
export type RehearsalReply = Rehearsed | Stopped | { outcome: 'refused'; reason: Refusal | 'no-library' }

type Head = Stopped | (Omit<Rehearsed, 'endedAt'> & { ageMs: number; bodyBytes: number })

/** Encrypts a reply so that it opens only as the reply to the rehearsal `id`. */
export function sealRehearsalReply(keys: Keys, id: string, reply: Rehearsed | Stopped): Buffer {
  if (reply.outcome === 'stopped') return seal(keys, `rehearsal reply ${id}`, joinHead(reply))
  const { response, sealedPrediction = Buffer.alloc(0), endedAt, ...rest } = reply
  const { body, ...head } = response
  const all = { ...rest, response: head, bodyBytes: body.length, ageMs: performance.now() - endedAt }
  return seal(keys, `rehearsal reply ${id}`, joinHead(all, body, sealedPrediction))
}

/** Reads the candidate's answer to the rehearsal request with this `id`. Call it as soon as the answer has arrived. */
export function readRehearsalReply(keys: Keys, id: string, answer: Observation): RehearsalReply {
  const arrived = performance.now()
  const plain = unseal(keys, `rehearsal reply ${id}`, answer.body)
  if (!plain) {
    const said = headerValue(answer.headers, REFUSAL_HEADER)
    return { outcome: 'refused', reason: REFUSALS.find((reason) => reason === said) ?? 'no-library' }
  }
  const [head, bytes] = splitHead<Head>(plain)
  if (head.outcome === 'stopped') return head
  const { ageMs, bodyBytes, response, ...rest } = head
  return {
    ...rest,
    response: { ...response, body: bytes.subarray(0, bodyBytes) },
    endedAt: arrived - ageMs,
    sealedPrediction: bytes.length > bodyBytes ? bytes.subarray(bodyBytes) : undefined,
  }
}

/** Wire format 1 has a prediction's `position` under the key `footing`. */
export function sealPrediction(keys: Keys, id: string, { position, ...rest }: Prediction): Buffer {
  return seal(keys, `prediction ${id}`, Buffer.from(JSON.stringify({ ...rest, footing: position })))
}

/** Whether the verifier must read at once: SELECTs and counters show only the present, and a stray write may call for a halt. */
export function isUrgent(prediction: Prediction): boolean {
  return lacksJournal(prediction) || prediction.strays.tables.length > 0
}

/** Undefined unless `sealed` is the prediction of the rehearsal `id`. */
export function openPrediction(keys: Keys, id: string, sealed: Buffer): Prediction | undefined {
  const plain = unseal(keys, `prediction ${id}`, sealed)
  if (!plain) return undefined
  const { footing: position, ...rest } = JSON.parse(plain.toString())
  return { ...rest, position }
}
