import { randomUUID } from 'node:crypto'
import type { CapturedRequest } from '../../model/traffic/exchange.js'
import type { Keys } from '../../secret/keys.js'
import { seal, unseal } from '../../secret/seal.js'

/** The path that only the library answers. It may follow a base path. */
export const REHEARSAL_PATH = '/.understudy/rehearsal'
export const MAX_REHEARSAL_BYTES = 64 * 1024 * 1024
export const MAX_BUDGET_MS = 60_000
const PURPOSE = 'rehearsal request'

export interface RehearsalBudget {
  /** The time from now by which the candidate must have let go of all its locks. At most a minute. */
  budgetMs: number
  /** How much longer the journal must log: legacy's slowest answer, the settle time and a second. Default 5000. */
  watchMs?: number
}

export interface RehearsalRequest {
  /** Names the rehearsal and its prediction. */
  id: string
  method: 'POST'
  path: string
  headers: Record<string, string>
  body: Buffer
}

export interface RehearsalCommand extends Required<RehearsalBudget> {
  id: string
  /** By the gateway's clock. */
  expires: number
  request: CapturedRequest
}

/**
 * The HTTP request that has a candidate rehearse `request`, once. Nothing of `request` is readable in it, so a
 * candidate without the library has nothing to execute.
 */
export function rehearsalRequest(keys: Keys, request: CapturedRequest, budget: RehearsalBudget): RehearsalRequest {
  const id = randomUUID()
  const budgetMs = Math.min(budget.budgetMs, MAX_BUDGET_MS)
  const { body, ...head } = request
  const command = { id, budgetMs, watchMs: budget.watchMs ?? 5000, expires: Date.now() + budgetMs, request: head }
  return {
    id,
    method: 'POST',
    path: REHEARSAL_PATH,
    headers: { 'content-type': 'application/octet-stream' },
    body: seal(keys, PURPOSE, joinHead(command, body)),
  }
}

/** Undefined unless `body` was made with the same secret. The caller checks `expires`, and that `id` is new. */
export function openRehearsalRequest(keys: Keys, body: Buffer): RehearsalCommand | undefined {
  const plain = unseal(keys, PURPOSE, body)
  if (!plain) return undefined
  const [command, rest] = splitHead<RehearsalCommand>(plain)
  return { ...command, request: { ...command.request, body: rest } }
}

/** A line of JSON, followed by bytes. */
export function joinHead(head: object, ...rest: Buffer[]): Buffer {
  return Buffer.concat([Buffer.from(`${JSON.stringify(head)}\n`), ...rest])
}

/** Reads what `joinHead` wrote. */
export function splitHead<T>(bytes: Buffer): [head: T, rest: Buffer] {
  const end = bytes.indexOf('\n')
  return [JSON.parse(bytes.toString('utf8', 0, end)), bytes.subarray(end + 1)]
}
