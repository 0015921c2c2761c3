import type { Observation } from '../../model/traffic/exchange.js'
import type { Reason } from '../../model/verdicts/verdict.js'
import type { OutboundCall, Span } from '../../model/writes/prediction.js'
import { joinHead, splitHead } from './request.js'

/** A rehearsal that gave no prediction. */
export interface FailedRehearsal {
  verdict: 'error' | 'inconclusive' | 'skipped'
  reason: Reason
  /** For the log. It never holds a captured value. */
  detail?: string
}

/** A rehearsal, and the window in which legacy then had the request. It travels with the exchange. */
export interface CompletedRehearsal {
  /** Names the prediction. */
  id: string
  response: Observation
  /** Who gave that response, which may name it. A rehearsal-only instance is not the verifier's candidate. */
  candidate: { host: string; port: string }
  outbound: OutboundCall[]
  /** Absent if the prediction is in Redis. */
  sealedPrediction?: Buffer
  /** By the candidate's clock. */
  candidateRun: Span
  /** From the request's release to the end of the settle time, by the gateway's clock. */
  legacyRun: Span
  /** The most that can have passed from the rehearsal's end to legacy's answer. */
  answeredMs: number
  /** From the rehearsal's end to the end of the settle time. */
  windowMs: number
  /** When the settle time ended, by the clock of the turns. Absent if they could not be reached. */
  closedAt?: number
  /** Another write was, or may have been, let through during the turn. */
  overlapped: boolean
  /** The turn that the verifier is to release once it has read the database. */
  turn?: string
}

export type RehearsalReport = FailedRehearsal | CompletedRehearsal

export function writeRehearsalReport(rehearsal: RehearsalReport): Buffer {
  if ('verdict' in rehearsal) return joinHead(rehearsal)
  const { response, sealedPrediction = Buffer.alloc(0), ...rest } = rehearsal
  const { body, ...head } = response
  return joinHead({ ...rest, response: head, bodyBytes: body.length }, body, sealedPrediction)
}

export function readRehearsalReport(bytes: Buffer): RehearsalReport {
  const [head, rest] = splitHead<FailedRehearsal | (CompletedRehearsal & { bodyBytes: number })>(bytes)
  if ('verdict' in head) return head
  const { bodyBytes, response, ...rehearsal } = head
  const sealedPrediction = rest.length > bodyBytes ? rest.subarray(bodyBytes) : undefined
  return { ...rehearsal, response: { ...response, body: rest.subarray(0, bodyBytes) }, sealedPrediction }
}
