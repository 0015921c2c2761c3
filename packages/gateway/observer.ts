import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Publisher } from '../bus/bus.js'
import type { Coordination } from '../coordination/coordination.js'
import { countPeers } from '../coordination/peers.js'
import type { Turns } from '../coordination/turns.js'
import { catchAllName, isSafeMethod } from '../model/api-name.js'
import { type Api, createDirectory, type Directory } from '../model/directory.js'
import { withoutHeaders } from '../model/headers.js'
import type { Log } from '../model/log.js'
import { originForm } from '../model/origin.js'
import { SETTINGS_TOPIC, type Snapshot } from '../model/snapshot.js'
import type { Keys } from '../secret/keys.js'
import { isReplayMark, OWN_HEADER_PREFIX, REPLAY_HEADER } from '../secret/replay-mark.js'
import { admit, Capture, type Surroundings } from './capture.js'
import { createOutbox, type Outbox } from './outbox.js'
import { createWriteGate } from './writes/gate.js'
import type { Rehearsals } from './writes/rehearsals.js'

export const DEFAULT_CAPTURE_BYTES = 8 * 2 ** 20
/** Two bodies of this size still fit the record size that the topic is created with. */
export const MAX_CAPTURE_BYTES = 15 * 2 ** 20
export const DEFAULT_BUFFER_BYTES = 64 * 2 ** 20
const FIRST_SETTINGS_MS = 2000

export interface ObserverOptions {
  publisher: Publisher
  coordination: Coordination
  turns: Turns
  /** Without these, no setting can make this gateway rehearse. */
  rehearsals?: Rehearsals
  keys: Keys
  log: Log
  captureBytes?: number
  bufferBytes?: number
  /** The URL of legacy, if requests are proxied to it. */
  legacy?: string
}

export interface Observer {
  /**
   * Counts a request, and captures it if the settings say so. It takes a client's own `x-understudy-*` headers off
   * `req`. If the capture that it gives is `held`, the request must wait for that.
   */
  observe(req: IncomingMessage, res: ServerResponse, route?: string): Capture | undefined
  /** Resolves when the first settings are here, or after a short wait for them. */
  settled: Promise<void>
  stats(): ReturnType<Outbox['stats']> & { settingsVersion: number | undefined }
  close(): Promise<void>
}

/** The gateway's work on plain Node requests, shared by the Fastify plugin and the sidecar. */
export function createObserver(options: ObserverOptions): Observer {
  const { coordination, keys, captureBytes = DEFAULT_CAPTURE_BYTES, bufferBytes = DEFAULT_BUFFER_BYTES } = options
  const outbox = createOutbox({ ...options, bufferBytes })
  const limits = { captureBytes, reserve: outbox.reserve, release: outbox.release }
  let directory: Directory | undefined
  const gateways = countPeers(coordination, 'gateways')
  const gate = createWriteGate(options.turns, options.rehearsals)
  const surroundings: Surroundings = { outbox, limits, gate, gateways: gateways.count, settling: new Set() }

  const settled = new Promise<void>((resolve) => {
    const patience = setTimeout(resolve, FIRST_SETTINGS_MS)
    coordination.watch<Snapshot>(SETTINGS_TOPIC, (snapshot) => {
      directory = createDirectory(snapshot, directory)
      clearTimeout(patience)
      resolve()
    })
  })

  function observe(req: IncomingMessage, res: ServerResponse, route?: string): Capture | undefined {
    if (isReplayMark(keys, req.headers[REPLAY_HEADER])) return undefined
    dropOwnHeaders(req)
    const apis = directory
    const method = req.method as string
    if (!apis) return void outbox.skip(catchAllName(method), 'no-settings')
    // Fastify's `rewriteUrl` keeps what the client sent in `originalUrl`.
    const url = originForm((req as { originalUrl?: string }).originalUrl ?? (req.url as string))
    const headers = req.httpVersionMajor > 1 ? asHttp1(req) : req.rawHeaders
    const head = { method, url, headers }
    if (isWebSocket(req)) return void outbox.skip(apis.settle(head, 101, route).name, 'stream')
    const known = apis.find(head, route)
    const mayWrite = apis.verifiesWrites && (known ? isWrite(known, method) : !isSafeMethod(method))
    if (known && !admit(surroundings, apis, known, head)) return mayWrite ? void gate.letThrough(known, res) : undefined
    const capture = new Capture(surroundings, apis, known, head, route, req, res)
    if (mayWrite && (known || apis.needsBody(head))) capture.hold()
    else if (mayWrite) gate.letThrough(undefined, res)
    return capture
  }

  return {
    observe,
    settled,
    stats: () => ({ ...outbox.stats(), settingsVersion: directory?.version }),
    async close() {
      gateways.close()
      await Promise.all(surroundings.settling)
      await Promise.all([outbox.close(), gate.close()])
    },
  }
}

function isWrite({ settings: { mode } }: Api, method: string): boolean {
  return mode === 'write' || (mode === 'off' && !isSafeMethod(method))
}

export function isWebSocket(req: IncomingMessage): boolean {
  return req.headers.upgrade?.toLowerCase() === 'websocket'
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
