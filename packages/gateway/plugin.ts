import type { FastifyPluginAsync } from 'fastify'
import fastifyPlugin from 'fastify-plugin'
import { z } from 'zod'
import type { KafkaOptions } from '../bus/kafka/client.js'
import { kafkaPublisher } from '../bus/kafka/publisher.js'
import { redisCoordination } from '../coordination/redis/coordination.js'
import { redisTurns } from '../coordination/redis/turns.js'
import { apiNameSchema } from '../model/settings/api-name.js'
import { parseOrigin } from '../model/traffic/origin.js'
import { parseOrExplain, placeOf } from '../runtime/usage-error.js'
import { deriveKeys } from '../secret/keys.js'
import { NodeCall } from './node-call.js'
import { createObserver, MAX_CAPTURE_BYTES } from './observer.js'
import { DEFAULT_DB_PROXY, probeSchema, type RehearsalOptions, rehearsalsOf } from './writes/rehearsals.js'

export type { KafkaOptions }

export interface GatewayOptions {
  kafka: KafkaOptions
  /** The URL of the Redis that carries the settings. */
  redis: string
  /** Put before every Redis key, so that several installations can share one Redis. */
  redisPrefix?: string
  /** Default: `UNDERSTUDY_SECRET`. */
  secret?: string
  /** A second secret that is accepted while the first is rotated. Default: `UNDERSTUDY_OTHER_SECRET`. */
  otherSecret?: string
  /** A larger body is served whole, and skipped. Default: 8 MiB. */
  captureBytes?: number
  /** The most that is held for Kafka; beyond it, requests are skipped. Default: 64 MiB. */
  bufferBytes?: number
  /** Lets a share of an API's requests be served by the candidate at this URL, in place of the whole app. */
  cutoverTo?: string
  /** Connects to a candidate on loopback from loopback, even for a remote client. */
  loopbackSource?: boolean
  /** Lets APIs in the mode `write` be rehearsed. For development and staging. */
  rehearse?: {
    /** The URL of the candidate, which has the write-verifier library. */
    candidate?: string
    /** Instead of that, the URL of a rehearsal-only instance, which runs under `understudy isolate`. */
    url?: string
    /** The URL of its database proxy. Default: http://127.0.0.1:6432. */
    dbProxy?: string
    /** Says that you have contained that instance by other means, such as a network policy. */
    contained?: boolean
    /** The path of a GET that always queries the database. Default: a client's recent read. */
    probe?: string
    /** The most that a rehearsal may take. Default: 2000. */
    timeoutMs?: number
    /** The most that a write waits for its turn. Default: 250. */
    turnMs?: number
  }
}

const optionsSchema = z.object({
  kafka: z.looseObject({ brokers: z.array(z.string()).min(1) }),
  redis: z.string().regex(/^rediss?:\/\//, 'must be a URL such as redis://127.0.0.1:6379'),
  captureBytes: z.int().positive().max(MAX_CAPTURE_BYTES).optional(),
  bufferBytes: z.int().positive().optional(),
  rehearse: z
    .object({
      candidate: z.string().optional(),
      url: z.string().optional(),
      dbProxy: z.string().optional(),
      contained: z.boolean().optional(),
      probe: probeSchema.optional(),
      timeoutMs: z.int().min(100).max(60_000).optional(),
      turnMs: z.int().min(0).optional(),
    })
    .refine(({ candidate, url }) => candidate || url, 'needs a candidate or a url')
    .optional(),
})

const plugin: FastifyPluginAsync<GatewayOptions> = async (app, options) => {
  parseOrExplain(optionsSchema, options, (path) => `The Understudy gateway's option ${placeOf(path)}`)
  const { secret = process.env.UNDERSTUDY_SECRET, otherSecret = process.env.UNDERSTUDY_OTHER_SECRET } = options
  const keys = deriveKeys(secret, otherSecret)
  const log = app.log.child({ plugin: 'understudy' })
  const rehearsals = options.rehearse && rehearsalsOf(withOrigins(options.rehearse), keys)
  const candidate = options.cutoverTo === undefined ? undefined : parseOrigin(options.cutoverTo, 'cutoverTo')
  const redis = { url: options.redis, prefix: options.redisPrefix }
  const coordination = redisCoordination(redis, keys, log)
  const turns = redisTurns(redis, log)
  const publisher = kafkaPublisher(options.kafka, log)
  const observer = createObserver({ ...options, publisher, coordination, turns, rehearsals, candidate, keys, log })
  const templates = new Map<string | undefined, string | null>()

  app.addHook('onRequest', (request, reply, done) => {
    const route = request.routeOptions.url
    if (!templates.has(route)) templates.set(route, templateOf(route))
    observer.observe(new NodeCall(request.raw, reply.raw, templates.get(route) ?? undefined, done))
  })
  app.addHook('onClose', async () => {
    await observer.close()
    turns.close()
    await coordination.close()
  })
  await observer.settled
}

function withOrigins(given: NonNullable<GatewayOptions['rehearse']>): RehearsalOptions {
  const { candidate = '', url, dbProxy = DEFAULT_DB_PROXY, ...rest } = given
  if (!url) return { ...rest, candidate: parseOrigin(candidate, 'rehearse.candidate') }
  return { ...rest, candidate: parseOrigin(url, 'rehearse.url'), dbProxy: parseOrigin(dbProxy, 'rehearse.dbProxy') }
}

/** A route names an API, unless it is a wildcard, as a proxy's is. */
function templateOf(route: string | undefined): string | null {
  const template = route?.replace(/\/[^/]*?:(\w+)[^/]*/g, '/:$1')
  return template && !template.includes('*') && apiNameSchema.safeParse(`GET ${template}`).success ? template : null
}

/** Publishes the requests and responses of the Fastify app that it is registered in. */
export const gateway: FastifyPluginAsync<GatewayOptions> = fastifyPlugin(plugin, { name: 'understudy', fastify: '5.x' })
