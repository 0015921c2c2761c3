import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http'
import type { FastifyPluginCallback } from 'fastify'
import fastifyPlugin from 'fastify-plugin'
import { z } from 'zod'
import type { RedisOptions } from '../coordination/redis/coordination.js'
import { redisPredictions } from '../coordination/redis/predictions.js'
import type { OutboundOptions } from '../rehearsal/outbound.js'
import { REFUSAL_HEADER, sealRehearsalReply } from '../rehearsal/protocol/reply.js'
import { REHEARSAL_PATH } from '../rehearsal/protocol/request.js'
import type { Log } from '../runtime/log.js'
import { parseOrExplain, placeOf, UsageError } from '../runtime/usage-error.js'
import { deriveKeys } from '../secret/keys.js'
import { isReplayMark, REPLAY_HEADER } from '../secret/replay-mark.js'
import type { DriverAdapter } from './adapter.js'
import { surviveRefusals } from './block.js'
import { type Handler, isInjected } from './inject.js'
import { allowPaths } from './local/allowed-paths.js'
import { guardFiles } from './local/files.js'
import { guardPrograms } from './local/programs.js'
import { guardThreads } from './local/threads.js'
import { type Mysql2Module, mysqlAdapter } from './mysql/adapter.js'
import { guardHttp } from './outbound/http.js'
import { guardSockets } from './outbound/sockets.js'
import { pgAdapter } from './pg/adapter.js'
import type { PgModule } from './pg/backend.js'
import { admission, type Library, rehearse } from './rehearse.js'
import { guardOtherServers, receiveOrdinary, receiveReplay } from './requests.js'
import { unrestricted, unscoped } from './scope.js'

export type { CannedAnswer, OutboundOptions } from '../rehearsal/outbound.js'

export interface WriteVerifierOptions {
  /** The `pg` module that the application, or its ORM, uses. */
  pg?: PgModule
  /** Or its `mysql2` module, which also serves `mysql2/promise`. */
  mysql2?: Mysql2Module
  /** Where predictions go. Without it they travel in the reply to the gateway. */
  redis?: string | RedisOptions
  /** The default is `UNDERSTUDY_SECRET`. */
  secret?: string
  /** A second secret that is accepted while the first is being rotated. The default is `UNDERSTUDY_OTHER_SECRET`. */
  otherSecret?: string
  outbound?: OutboundOptions
  /** Files, folders, programs and scripts of threads that a process may still use once it rehearses. */
  allowPaths?: string[]
  /** Paths that such a process still answers, besides the usual ones such as `/healthz`. */
  healthPaths?: string[]
  /** Hears only of Redis going away and coming back. */
  log?: Log
}

export interface WriteVerifier {
  /** Wraps a Node request handler, such as an Express app. */
  wrap(handler: Handler): RequestListener
  /** For Fastify, in place of `wrap`. Register it before any other plugin or hook. */
  plugin: FastifyPluginCallback
  /** Closes the library's own connections. The plugin does so when Fastify closes. */
  close(): Promise<void>
}

const list = z.array(z.string().min(1)).optional()
const listsSchema = z.object({ allowPaths: list, healthPaths: list, outbound: z.object({ allow: list }).optional() })
const SILENT: Log = { info() {}, warn() {}, error() {} }

/**
 * Lets a gateway rehearse writes on this process, and makes replayed reads read-only. Call it before any query. From
 * its first rehearsal on, the process commits nothing and serves no clients.
 */
export function writeVerifier(options: WriteVerifierOptions): WriteVerifier {
  parseOrExplain(listsSchema, options, (path) => `writeVerifier's option ${placeOf(path)}`)
  const { redis, secret = process.env.UNDERSTUDY_SECRET, otherSecret = process.env.UNDERSTUDY_OTHER_SECRET } = options
  const { outbound = {}, healthPaths = [], log = SILENT } = options
  if (!secret) {
    throw new UsageError(
      "writeVerifier needs the gateway's secret in UNDERSTUDY_SECRET; serve keeps its own in .understudy/secret. " +
        'Where nothing is rehearsed, as in a suite or in production, do not call it.',
    )
  }
  const keys = deriveKeys(secret, otherSecret)
  const adapter = adapterFor(options)
  const address = typeof redis === 'string' ? { url: redis } : redis
  const predictions = redis && address ? unrestricted(() => redisPredictions(address, log)) : undefined
  const library: Library = { keys, predictions, outbound, adapter }
  const requests = { outbound, healthPaths }
  const admit = admission(library)
  allowPaths(options.allowPaths ?? [])
  guardSockets()
  guardFiles()
  guardPrograms()
  guardThreads()
  guardOtherServers(requests)
  surviveRefusals()
  const ready = Promise.all([adapter.ready, guardHttp()])

  async function answerRehearsal(handler: Handler, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const arrived = Date.now()
    const command = await admit(request)
    if (typeof command === 'string') {
      response.writeHead(403, { [REFUSAL_HEADER]: command, connection: 'close' }).end()
      return
    }
    await Promise.all([ready, guardHttp()])
    // Counting from the arrival too keeps the deadline when this machine's clock is behind the gateway's.
    const leftMs = Math.min(command.expires, arrived + command.budgetMs) - Date.now()
    const reply = await rehearse(library, handler, command, leftMs, request.socket)
    response.setHeader('content-type', 'application/octet-stream').end(sealRehearsalReply(keys, command.id, reply))
  }

  /** Answers a gateway's request for a rehearsal. For any other request, calls `next` in that request's scope. */
  function receive(handler: Handler, request: IncomingMessage, response: ServerResponse, next: () => unknown): unknown {
    if (isInjected(request)) return next()
    if (asksForRehearsal(request)) {
      return unscoped(() => answerRehearsal(handler, request, response).catch(() => response.destroy()))
    }
    if (!isReplayMark(keys, request.headers[REPLAY_HEADER])) return receiveOrdinary(requests, request, response, next)
    return ready.then(() => receiveReplay(requests, request, response, next))
  }

  async function close(): Promise<void> {
    unrestricted(() => predictions?.close())
    await adapter.close()
  }

  const plugin: FastifyPluginCallback = (fastify, _options, registered) => {
    fastify.addHook('onRequest', (request, reply, done) => {
      if (asksForRehearsal(request.raw)) reply.hijack()
      receive(fastify.routing, request.raw, reply.raw, done)
    })
    fastify.addHook('onClose', close)
    registered()
  }

  return {
    wrap: (handler) => (request, response) => receive(handler, request, response, () => handler(request, response)),
    plugin: fastifyPlugin(plugin, { name: 'understudy-write-verifier' }),
    close,
  }
}

function adapterFor({ pg, mysql2 }: WriteVerifierOptions): DriverAdapter {
  if (pg && mysql2) throw new UsageError('writeVerifier takes pg or mysql2, because a rehearsal has one database')
  if (mysql2) return mysqlAdapter(mysql2)
  if (pg?.Client && pg.Pool && 'getStartupConf' in pg.Client.prototype) return pgAdapter(pg)
  throw new UsageError(
    "writeVerifier needs the application's pg or mysql2 module, and not pg-native: import pg from 'pg'; writeVerifier({ pg })",
  )
}

function asksForRehearsal(request: IncomingMessage): boolean {
  const { url = '' } = request
  return url.endsWith(REHEARSAL_PATH) && !url.includes('?') && !isInjected(request)
}
