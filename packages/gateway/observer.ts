import { type Api, createDirectory, type Directory } from '../apis/directory.js'
import type { RequestHead } from '../apis/router.js'
import type { Publisher } from '../bus/bus.js'
import type { Coordination } from '../coordination/coordination.js'
import { countPeers } from '../coordination/peers.js'
import type { Turns } from '../coordination/turns.js'
import { isWebSocket } from '../http/message.js'
import { catchAllName, isSafeMethod } from '../model/settings/api-name.js'
import { SETTINGS_TOPIC, type Snapshot } from '../model/settings/snapshot.js'
import { type HeaderList, headerValue } from '../model/traffic/headers.js'
import { type Origin, originForm } from '../model/traffic/origin.js'
import type { SkipReason } from '../model/verdicts/verdict.js'
import type { Log } from '../runtime/log.js'
import type { Keys } from '../secret/keys.js'
import { isReplayMark, OWN_HEADER_PREFIX, REPLAY_HEADER } from '../secret/replay-mark.js'
import type { Call } from './call.js'
import { admit, Capture, type CaptureContext } from './capture.js'
import { legacyAnswers } from './cutover/legacy-answers.js'
import { serveAndCount } from './cutover/served.js'
import { cutoverSwitch } from './cutover/switch.js'
import { createOutbox, type Outbox } from './outbox.js'
import { peekBody } from './tap.js'
import { writeCoordinator } from './writes/coordinator.js'
import type { Rehearsals } from './writes/rehearsals.js'

export const DEFAULT_CAPTURE_BYTES = 8 * 2 ** 20
/** Two bodies of this size still fit the record size that the topic is created with. */
export const MAX_CAPTURE_BYTES = 15 * 2 ** 20
export const DEFAULT_BUFFER_BYTES = 64 * 2 ** 20
const FIRST_SETTINGS_MS = 2000
const SMALL_BODY_BYTES = 2 ** 20
const OWN_HEADER = new RegExp(`^${OWN_HEADER_PREFIX}`, 'i')

export interface ObserverOptions {
  publisher: Publisher
  coordination: Coordination
  turns: Turns
  /** Without these, no setting can make this gateway rehearse. */
  rehearsals?: Rehearsals
  /** Without it, no setting can cut an API over. */
  candidate?: Origin
  /** Lets every client look local to a candidate on loopback. */
  loopbackSource?: boolean
  keys: Keys
  log: Log
  captureBytes?: number
  bufferBytes?: number
  /** The URL of legacy, if requests are proxied to it. */
  legacy?: string
}

export interface Observer {
  /**
   * Counts a request, and captures it if the settings say so. It takes a client's own `x-understudy-*` headers off it.
   * It calls `call.toLegacy` when the request is to go on, which is never if the candidate has served it.
   */
  observe(call: Call): void
  /** Counts a request that went to legacy without being observed. */
  skip(head: RequestHead, reason: SkipReason): void
  /** Whether any request may now be rehearsed or cut over. If none may, `observe` passes each on before it returns. */
  mayHold(): boolean
  /** Resolves when the first settings are here, or after a short wait for them. */
  settled: Promise<void>
  stats(): ReturnType<Outbox['stats']> & { settingsVersion: number | undefined }
  close(): Promise<void>
}

/** The gateway's work on each request, shared by the Fastify plugin and the sidecar. */
export function createObserver(options: ObserverOptions): Observer {
  const { coordination, keys, captureBytes = DEFAULT_CAPTURE_BYTES, bufferBytes = DEFAULT_BUFFER_BYTES } = options
  const outbox = createOutbox({ ...options, bufferBytes })
  const limits = { captureBytes, reserve: outbox.reserve, release: outbox.release }
  let directory: Directory | undefined
  const gateways = countPeers(coordination, 'gateways')
  const writes = writeCoordinator(options.turns, options.rehearsals)
  const legacy = legacyAnswers(outbox)
  const context: CaptureContext = { outbox, limits, writes, legacy, gateways: gateways.count, settling: new Set() }

  const { candidate, loopbackSource, rehearsals, log } = options
  const rehearsalOnly = rehearsals?.rehearsalOnly
  const cutover =
    candidate &&
    cutoverSwitch({ candidate, loopbackSource, rehearsalOnly, legacy, coordination, log, directory: () => directory })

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

  function observe(call: Call): void {
    const head = headOf(call)
    if (!head || !directory) call.toLegacy()
    else if (cutover && directory.cutovers.size > 0 && call.hasBody && needsBodyFirst(directory, head, call)) {
      void peekBody(call, limits).then((body) => direct({ ...head, body }, call))
    } else direct(head, call)
  }

  /** A cutover needs the body to tell which API a request is, or to give it to legacy after the candidate. */
  function needsBodyFirst(apis: Directory, head: RequestHead, call: Call): boolean {
    const api = apis.find(head, call.route)
    if (!api) return apis.needsBody(head)
    // Only an instance that rehearses hands a write back, so a large upload is not held up where none is expected.
    const isLarge = Number(headerValue(head.headers, 'content-length')) > SMALL_BODY_BYTES
    return (api.isRead || rehearsals !== undefined || !isLarge) && api.settings.cutover.share > 0
  }

  /** Undefined for a request that needs no more attention: a replay, or one that has now been counted. */
  function headOf(call: Call): RequestHead | undefined {
    if (hasOwnHeader(call.headers)) {
      if (isReplayMark(keys, headerValue(call.headers, REPLAY_HEADER))) return undefined
      call.dropHeaders((name) => name.startsWith(OWN_HEADER_PREFIX))
    }
    const head = { method: call.method, url: originForm(call.target), headers: call.headers }
    return directory && !isWebSocket(head.headers) ? head : void skip(head, 'stream', call.route)
  }

  function skip(head: RequestHead, reason: SkipReason, route?: string): void {
    if (directory) outbox.skip(directory.settle(head, reason === 'stream' ? 101 : 502, route).name, reason)
    else outbox.skip(catchAllName(head.method), 'no-settings')
  }

  function direct(head: RequestHead, call: Call): void {
    const apis = directory as Directory
    const known = apis.find(head, call.route)
    const mayWrite = apis.verifiesWrites && (known ? isWrite(known, head.method) : !isSafeMethod(head.method))
    if (known && !call.isBroken && cutover?.takes(known, head, call)) {
      if (mayWrite) writes.letThrough(known, call)
      serveAndCount(context, cutover, { directory: apis, api: known, head }, call)
    } else if (known && !admit(context, apis, known, head)) {
      if (mayWrite) writes.letThrough(known, call)
      call.onHead((status, headers) => legacy.note(known, status, headers))
      call.toLegacy()
    } else {
      const capture = new Capture(context, apis, known, head, call)
      const held = mayWrite && (known || apis.needsBody(head))
      if (mayWrite && !held) writes.letThrough(undefined, call)
      if (held) void capture.hold().then(() => call.toLegacy())
      else call.toLegacy()
    }
  }

  return {
    observe,
    skip,
    mayHold: () => directory !== undefined && (directory.verifiesWrites || directory.cutovers.size > 0),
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

function hasOwnHeader(headers: HeaderList): boolean {
  for (let i = 0; i < headers.length; i += 2) if (OWN_HEADER.test(headers[i] as string)) return true
  return false
}
