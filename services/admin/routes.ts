import type { IncomingMessage, ServerResponse } from 'node:http'
import type { FastifyBaseLogger, FastifyInstance, FastifyReply, FastifySchema, RawServerDefault } from 'fastify'
import type { ZodTypeProvider } from 'fastify-type-provider-zod'
import { z } from 'zod'
import type { Origin } from '../../packages/model/traffic/origin.js'
import { UsageError } from '../../packages/runtime/usage-error.js'
import type { Keys } from '../../packages/secret/keys.js'
import type { Relay } from '../../packages/store/settings/relay.js'
import type { Store } from '../../packages/store/store.js'
import type { Webhook } from './reports/webhook.js'

export type AdminApp = FastifyInstance<
  RawServerDefault,
  IncomingMessage,
  ServerResponse,
  FastifyBaseLogger,
  ZodTypeProvider
>

/** What every group of routes is given. */
export interface RouteContext {
  store: Store
  relay: Relay
  keys: Keys
  webhook?: Webhook
  /** Hands the stored schedules to the job scheduler now. If that fails, a later run does it. */
  reschedule(): Promise<void>
  /** Where a read is sent to run it again. */
  candidate?: Origin
  /** Where clients connect, if this process knows. */
  gateway?(): string | undefined
}

export const idParams = z.object({ id: z.string().regex(/^[\da-f]{16}$/, 'must be an id from the list') })

export const pageQuery = z.object({
  limit: z.coerce.number().int().min(1).max(1000).default(200),
  offset: z.coerce.number().int().min(0).default(0),
})

/** A route's options: its summary for the OpenAPI document, and the schemas that validate and type it. */
export function described<S extends FastifySchema>(summary: string, schemas?: S): { schema: S } {
  return { schema: { ...(schemas as S), summary } }
}

/** Sends `content` as a download. */
export function sendFile(reply: FastifyReply, name: string, type: string, content: string): FastifyReply {
  return reply.type(type).header('content-disposition', `attachment; filename="${name}"`).send(content)
}

/** An error whose message the admin API sends to the client, with this status. */
export function refusal(statusCode: number, message: string): Error {
  return Object.assign(new UsageError(message), { statusCode })
}

/** Gives `value`, or throws a 404 that names `what`. */
export function found<T>(value: T | undefined, what: string): T {
  if (value === undefined) throw refusal(404, `There is no such ${what}`)
  return value
}
