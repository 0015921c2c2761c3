import type { IncomingMessage, ServerResponse } from 'node:http'
import type { FastifyBaseLogger, FastifyInstance, RawServerDefault } from 'fastify'
import type { ZodTypeProvider } from 'fastify-type-provider-zod'
import { z } from 'zod'
import type { Relay } from '../../packages/store/relay.js'
import type { Store } from '../../packages/store/store.js'

export type Api = FastifyInstance<RawServerDefault, IncomingMessage, ServerResponse, FastifyBaseLogger, ZodTypeProvider>

/** What every group of routes is given. */
export interface Backing {
  store: Store
  relay: Relay
}

export const idParams = z.object({ id: z.string().regex(/^[\da-f]{16}$/, 'must be an id from the list') })

export const inForceSchema = z.object({
  broadcast: z
    .boolean()
    .describe('False if Redis was away: the change is stored, and reaches gateways when it is back'),
})

export function refusal(statusCode: number, message: string): Error {
  return Object.assign(new Error(message), { statusCode })
}

export function found<T>(value: T | undefined, what: string): T {
  if (value === undefined) throw refusal(404, `There is no such ${what}`)
  return value
}
