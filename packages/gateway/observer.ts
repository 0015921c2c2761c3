import type { IncomingMessage, ServerResponse } from 'node:http'
import { type Api, createDirectory, type Directory } from '../apis/directory.js'
import type { RequestHead } from '../apis/router.js'
import type { Publisher } from '../bus/bus.js'
import type { Coordination } from '../coordination/coordination.js'
import { countPeers } from '../coordination/peers.js'
import type { Turns } from '../coordination/turns.js'
import { hasBody, isWebSocket } from '../http/message.js'
import { catchAllName, isSafeMethod } from '../model/settings/api-name.js'
import { SETTINGS_TOPIC, type Snapshot } from '../model/settings/snapshot.js'
import { withoutHeaders } from '../model/traffic/headers.js'
import { type Origin, originForm } from '../model/traffic/origin.js'
import type { Log } from '../runtime/log.js'
import type { Keys } from '../secret/keys.js'
import { isReplayMark, OWN_HEADER_PREFIX, REPLAY_HEADER } from '../secret/replay-mark.js'
import { admit, Capture, type CaptureContext } from './capture.js'
import { legacyAnswers, watchHead } from './cutover/legacy-answers.js'
import { serveAndCount } from './cutover/served.js'
import { cutoverSwitch } from './cutover/switch.js'
import { createOutbox, type Outbox } from './outbox.js'
import { peekBody, type Tap } from './tap.js'
import { writeCoordinator } from './writes/coordinator.js'
import type { Rehearsals } from './writes/rehearsals.js'

export const DEFAULT_CAPTURE_BYTES = 8 * 2 ** 20
/** Two bodies of this size still fit the record size that the topic is created with. */
export const MAX_CAPTURE_BYTES = 15 * 2 ** 20
export const DEFAULT_BUFFER_BYTES = 64 * 2 ** 20
const FIRST_SETTINGS_MS = 2000
const SMALL_BODY_BYTES = 2 ** 20

export interface ObserverOptions {
  publisher: Publisher
  coordination: Coordination
  turns: Turns
  /** Without these, no setting can make this gateway rehearse. */
  rehearsals?: Rehearsals
  /** Without it, no setting can cut an API over. */
  candidate?: Origin
  keys: Keys
  log: Log
  captureBytes?: number
  bufferBytes?: number
  /** The URL of legacy, if requests are proxied to it. */
  legacy?: string
}

type ToLegacy = (tap?: Tap) => void

export interface Observer {
  /**
   * Counts a request, and captures it if the settings say so. It takes a client's own `x-understudy-*` headers off
   * `req`. It calls `toLegacy` when the request is to go on, which is never if the candidate has served it.
   */
  observe(req: IncomingMessage, res: ServerResponse, route: string | undefined, toLegacy: ToLegacy): void
  /** Resolves when the first settings are here, or after a short wait for them. */
  settled: Promise<void>
  stats(): ReturnType<Outbox['stats']> & { settingsVersion: number | undefined }
  close(): Promise<void>
}

/** The gateway's work on plain Node requests, shared by the Fastify plugin and the sidecar. */
export function createObserver(options: ObserverOptions): Observer {
  const { coordination, keys, captureBytes = DEFAULT_CAPTURE_BYTES, bufferBytes = DEFAULT_BUFFER_BYTES } = options
  const outbox = createOutbox({ ...options, bufferBytes })
  // A proxy's chunks come straight off a socket.
  const stableChunks = options.legacy !== undefined
  const limits = { captureBytes, stableChunks, reserve: outbox.reserve, release: outbox.release }
  let directory: Directory | undefined
  const gateways = countPeers(coordination, 'gateways')
  const writes = writeCoordinator(options.turns, options.rehearsals)
  const legacy = legacyAnswers(outbox)
  const context: CaptureContext = { outbox, limits, writes, legacy, gateways: gateways.count, settling: new Set() }

  const { candidate, rehearsals, log } = options
  const rehearsalOnly = rehearsals?.rehearsalOnly
  const cutover =
    candidate && cutoverSwitch({ candidate, rehearsalOnly, legacy, coordination, log, directory: () => directory })

  const settled = new Promise<void>((resolve) => {
    const timeout = setTimeout(resolve, FIRST_SETTINGS_MS)
    coordination.watch<Snapshot>(SETTINGS_TOPIC, (snapshot) => {
      directory = createDirectory(snapshot, directory)
      if (directory.cutovers.size > 0 && !cutover)
        log.warn({}, 'An API is cut over, but this gateway was given no candidate')
      clearTimeout(timeout)
      resolve()
    })
  })

  function observe(req: IncomingMessage, res: ServerResponse, route: string | undefined, toLegacy: ToLegacy): void {
    const head = headOf(req, route)
    if (!head || !directory) toLegacy()
    else if (cutover && directory.cutovers.size > 0 && hasBody(req) && needsBodyFirst(directory, head, req, route)) {
      void peekBody(req, res, limits).then((body) => direct({ ...head, body }, req, res, route, toLegacy))
    } else direct(head, req, res, route, toLegacy)
  }

  /** A cutover needs the body to tell which API a request is, or to give it to legacy after the candidate. */
  function needsBodyFirst(apis: Directory, head: RequestHead, req: IncomingMessage, route?: string): boolean {
    const api = apis.find(head, route)
    if (!api) return apis.needsBody(head)
    // Only an instance that rehearses hands a write back, so an upload is not held up where none is expected.
    const isWorthIt =
      api.isRead || rehearsals !== undefined || Number(req.headers['content-length']) <= SMALL_BODY_BYTES
    return isWorthIt && api.settings.cutover.share > 0
  }

  /** Undefined for a request that needs no more attention: a replay, or one that has now been counted. */
  function headOf(req: IncomingMessage, route: string | undefined): RequestHead | undefined {
    if (isReplayMark(keys, req.headers[REPLAY_HEADER])) return undefined
    dropOwnHeaders(req)
    const method = req.method as string
    if (!directory) return void outbox.skip(catchAllName(method), 'no-settings')
    // Fastify's `rewriteUrl` keeps what the client sent in `originalUrl`.
    const url = originForm((req as { originalUrl?: string }).originalUrl ?? (req.url as string))
    const head = { method, url, headers: req.httpVersionMajor > 1 ? asHttp1(req) : req.rawHeaders }
    return isWebSocket(req) ? void outbox.skip(directory.settle(head, 101, route).name, 'stream') : head
  }

  function direct(
    head: RequestHead,
    req: IncomingMessage,
    res: ServerResponse,
    route: string | undefined,
    toLegacy: ToLegacy,
  ): void {
    const apis = directory as Directory
    const known = apis.find(head, route)
    const mayWrite = apis.verifiesWrites && (known ? isWrite(known, head.method) : !isSafeMethod(head.method))
    if (known && cutover?.takes(known, head, req)) {
      if (mayWrite) writes.letThrough(known, res)
      serveAndCount(context, cutover, { directory: apis, api: known, head }, [req, res], toLegacy)
    } else if (known && !admit(context, apis, known, head)) {
      if (mayWrite) writes.letThrough(known, res)
      watchHead(res, (status, headers) => legacy.note(known, status, headers))
      toLegacy()
    } else {
      const capture = new Capture(context, apis, known, head, route, req, res)
      watchHead(res, (status, headers) => capture.api && legacy.note(capture.api, status, headers))
      const held = mayWrite && (known || apis.needsBody(head))
      if (mayWrite && !held) writes.letThrough(undefined, res)
      if (held) void capture.hold().then(() => toLegacy(capture.tap))
      else toLegacy(capture.tap)
    }
  }

  return {
    observe,
    settled,
    stats: () => ({ ...outbox.stats(), settingsVersion: directory?.version }),
    async close() {
      gateways.close()
      await Promise.all(context.settling)
      await Promise.all([outbox.close(), writes.close(), cutover?.close()])
    },
  }
}

function isWrite({ settings: { mode } }: Api, method: string): boolean {
  return mode === 'write' || (mode === 'off' && !isSafeMethod(method))
}

function isOwnHeader(name: string): boolean {
  return name.startsWith(OWN_HEADER_PREFIX)
}

function dropOwnHeaders(req: IncomingMessage): void {
  for (const name in req.headers) {
    if (!isOwnHeader(name)) continue
    delete req.headers[name]
    req.rawHeaders.splice(0, req.rawHeaders.length, ...withoutHeaders(req.rawHeaders, isOwnHeader))
  }
}

/** Replays speak HTTP/1.1, which has `Host` for `:authority` and one `Cookie` line (RFC 9113 §8.2.3, §8.3.1). */
function asHttp1({ rawHeaders, headers }: IncomingMessage): string[] {
  const rest = withoutHeaders(rawHeaders, (name) => name.startsWith(':') || name === 'host' || name === 'cookie')
  const host = String(headers[':authority'] ?? headers.host)
  return ['host', host, ...rest, ...(headers.cookie ? ['cookie', headers.cookie] : [])]
}
