import type { IncomingMessage, ServerResponse } from 'node:http'
import { Server, Socket } from 'node:net'
import { REPLAY_NOTE_HEADER } from '../model/traffic/replay-note.js'
import { type OutboundOptions, outboundRecorder } from '../rehearsal/outbound.js'
import { CUTOVER_HEADER, REFUSAL_HEADER, REHEARSING } from '../rehearsal/protocol/reply.js'
import { intercept } from './intercept.js'
import { removeTemporaryFiles } from './local/files.js'
import { hasClosedSharedSocket } from './outbound/sockets.js'
import { currentRole, startServing } from './role.js'
import { bindEvents, currentScope, inScope, type ReadScope, unscoped } from './scope.js'
import { READS_WAIT_MS, reads, turnOfRead, writes } from './turns.js'

const SAFE_METHODS = new Set(['GET', 'HEAD', 'OPTIONS'])
const HEALTH_PATH =
  /^(\/(api|actuator|internal|v\d+|[-_.]\w*))*\/_*(health[\w-]*|ready|readyz|readiness|live|livez|liveness|alive|ping|up|status|metrics|version)(\/(live|ready|liveness|readiness|startup))?\/?$/i
const PROBE_AGENT = /^(kube-probe|ELB-HealthChecker|GoogleHC|Consul Health Check|Envoy\/HC)/

export interface RequestOptions {
  outbound: OutboundOptions
  healthPaths: string[]
}

/** Serves a request that is neither a rehearsal nor a replay, unless the process rehearses. */
export function receiveOrdinary(
  options: RequestOptions,
  request: IncomingMessage,
  response: ServerResponse,
  next: () => unknown,
): unknown {
  const isWrite = !SAFE_METHODS.has(request.method as string)
  const mustServe = isWrite || CUTOVER_HEADER in request.headers
  if (mustServe) startServing()
  const isCheck = (): boolean => !mustServe && isHealthCheck(options, request)
  if (currentRole() === 'rehearsing') {
    if (isCheck()) return runRead(readScope(options), request, response, next)
    const text = 'This instance rehearses writes for Understudy, so it serves no clients. Start a second instance.'
    return refuse(response, { [REFUSAL_HEADER]: REHEARSING }, `${text} For a health check, set healthPaths.`)
  }
  // The rest of its answer could show what the first rehearsal leaves in memory.
  if (currentRole() === 'undecided')
    response.once(
      'close',
      reads.begin(() => response.destroy()),
    )
  if (isWrite) response.once('close', writes.begin())
  return unscoped(() => (isWrite && !reads.isIdle() ? reads.drain(READS_WAIT_MS).then(() => next()) : next()))
}

/** Runs a replayed read so that it changes nothing, and says in a header if that may have changed its answer. */
export function receiveReplay(
  options: RequestOptions,
  request: IncomingMessage,
  response: ServerResponse,
  next: () => unknown,
): unknown {
  if (hasClosedSharedSocket()) {
    const text = 'A replayed read wrote to a connection that clients share, so this instance answers no more replays.'
    return refuse(response, { [REPLAY_NOTE_HEADER]: 'call' }, text)
  }
  const scope = readScope(options)
  intercept(response, 'writeHead', (_, args, proceed) => {
    const note = scope.note ?? (currentRole() === 'rehearsing' && !scope.queried && 'memory')
    if (note && !response.headersSent) response.setHeader(REPLAY_NOTE_HEADER, note)
    return proceed(...args)
  })
  return runRead(scope, request, response, next)
}

/** Keeps a rehearsal from adopting the requests of a server that was not given to the library, such as for metrics. */
export function guardOtherServers({ outbound }: RequestOptions): void {
  intercept(Server.prototype, 'emit', (_, args, proceed) => {
    const [event, request, response] = args as [string, IncomingMessage, ServerResponse]
    const applies = event === 'request' && currentRole() === 'rehearsing' && request.socket instanceof Socket
    if (!applies || currentScope()?.kind === 'own') return proceed(...args)
    const scope: ReadScope = { kind: 'read', outbound: outboundRecorder(outbound) }
    response.once('close', () => Object.assign(scope, { ended: true }))
    bindEvents(scope, request)
    return inScope(scope, () => proceed(...args))
  })
}

function readScope({ outbound }: RequestOptions): ReadScope {
  return { kind: 'read', outbound: outboundRecorder(outbound), temporary: [] }
}

async function runRead(
  scope: ReadScope,
  request: IncomingMessage,
  response: ServerResponse,
  next: () => unknown,
): Promise<unknown> {
  await turnOfRead()
  if (response.destroyed) return undefined
  const end = reads.begin(() => {
    scope.note ??= 'memory'
  })
  response.once('close', () => {
    scope.ended = true
    removeTemporaryFiles(scope)
    end()
  })
  bindEvents(scope, request, response)
  return inScope(scope, next)
}

function isHealthCheck({ healthPaths }: RequestOptions, { url = '', headers }: IncomingMessage): boolean {
  const [path = ''] = url.split('?', 1)
  return HEALTH_PATH.test(url) || healthPaths.includes(path) || PROBE_AGENT.test(headers['user-agent'] ?? '')
}

function refuse(response: ServerResponse, headers: Record<string, string>, text: string): void {
  response.writeHead(503, { ...headers, 'content-type': 'text/plain; charset=utf-8' }).end(`${text}\n`)
}
