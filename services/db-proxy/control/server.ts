import { X509Certificate } from 'node:crypto'
import { createServer, request as httpRequest, type IncomingMessage, type Server, type ServerResponse } from 'node:http'
import { connect, type Socket } from 'node:net'
import { pipeline } from 'node:stream'
import { buffer } from 'node:stream/consumers'
import { type SecureContext, TLSSocket } from 'node:tls'
import { peek } from '../../../packages/database/postgres/reader.js'
import { endToEnd } from '../../../packages/http/message.js'
import { withoutHeaders } from '../../../packages/model/traffic/headers.js'
import { bareHost } from '../../../packages/model/traffic/origin.js'
import {
  destinationOf,
  type OutboundOptions,
  type OutboundRecorder,
  outboundRecorder,
} from '../../../packages/rehearsal/outbound.js'
import { CONTROL_PATH, openCommand, sealReply } from '../../../packages/rehearsal/protocol/proxy-command.js'
import { REFUSAL_HEADER } from '../../../packages/rehearsal/protocol/reply.js'
import type { Keys } from '../../../packages/secret/keys.js'
import { singleUse } from '../../../packages/secret/single-use.js'
import { TLS_HANDSHAKE } from '../session/login.js'
import type { Controller } from './controller.js'

const MAX_COMMAND_BYTES = 4096
const ESTABLISHED = 'HTTP/1.1 200 Connection established\r\n\r\n'
const ignore = (): void => {}

export interface HttpServerOptions {
  /** Absent if the proxy has no secret, and so takes no commands. */
  control?: { keys: Keys; controller: Controller }
  outbound: OutboundOptions
  tls?: { context: SecureContext; cert: string }
}

/** Serves the gateways' commands, and is the instance's HTTP proxy. It is handed connections; it does not listen. */
export function createHttpServer({ control, outbound, tls }: HttpServerOptions): Server {
  const whyRefused = singleUse()
  const certificate = tls && new X509Certificate(tls.cert)
  const tunnels = new WeakMap<Socket, URL>()
  // Between rehearsals the same rules hold, and nothing is kept.
  const recorder = (): OutboundRecorder => control?.controller.recorder() ?? outboundRecorder(outbound)

  async function handleCommand(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const refuse = (why: string): void => void response.writeHead(403, { [REFUSAL_HEADER]: why }).end()
    if (!(Number(request.headers['content-length']) <= MAX_COMMAND_BYTES)) return refuse('too-large')
    const command = control && openCommand(control.keys, await buffer(request))
    if (!command) return refuse('wrong-secret')
    const refusal = whyRefused(command)
    if (refusal) return refuse(refusal)
    response.end(sealReply(control.keys, command.id, ...(await control.controller.execute(command))))
  }

  function passOn(target: URL, request: IncomingMessage, response: ServerResponse): void {
    const headers = endToEnd(request.rawHeaders, (name) => name === 'proxy-authorization')
    const outgoing = httpRequest(
      target,
      { method: request.method, headers: withHost(headers, request, target) },
      (answer) =>
        pipeline(answer, response.writeHead(answer.statusCode as number, endToEnd(answer.rawHeaders)), ignore),
    )
    outgoing.on('error', () => (response.headersSent ? response.destroy() : response.writeHead(502).end()))
    response.once('close', () => outgoing.destroy())
    request.pipe(outgoing)
  }

  const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    const { method = '', url = '', socket } = request
    const tunnel = tunnels.get(socket)
    if (tunnel) return recorder().answer(tunnel, request, response)
    if (url === CONTROL_PATH) return void handleCommand(request, response).catch(() => response.destroy())
    if (!/^https?:/i.test(url) || !URL.canParse(url))
      return void response.writeHead(url === '/healthz' ? 200 : 404).end()
    const target = new URL(url)
    const calls = recorder()
    request.url = target.pathname + target.search
    if (target.protocol !== 'http:' || !calls.allows(destinationOf(target)))
      return calls.answer(target, request, response)
    calls.record({ method, url: target.origin + request.url, outcome: 'allowed' })
    passOn(target, request, response)
  })

  /** Answers the calls in a tunnel: plain ones, which Node's `fetch` sends this way, or those under our certificate. */
  async function readTunnel(socket: Socket, authority: string): Promise<void> {
    const isTls = (await peek(socket, 1))[0] === TLS_HANDSHAKE
    const target = new URL(`${isTls ? 'https' : 'http'}://${authority}`)
    if (isTls && !certificate?.checkHost(target.hostname)) {
      recorder().record({ method: 'CONNECT', url: target.origin, outcome: 'blocked' })
      socket.destroy()
      return
    }
    const inner = isTls ? new TLSSocket(socket, { isServer: true, secureContext: tls?.context }) : socket
    tunnels.set(inner, target)
    server.emit('connection', inner)
  }

  server.on('connect', ({ url = '' }: IncomingMessage, socket: Socket, head: Buffer) => {
    if (!URL.canParse(`https://${url}`)) return void socket.end('HTTP/1.1 400 Bad Request\r\n\r\n')
    const target = new URL(`https://${url}`)
    const { host, port } = destinationOf(target)
    const calls = recorder()
    socket.unshift(head)
    if (calls.allows({ host, port })) {
      calls.record({ method: 'CONNECT', url: target.origin, outcome: 'allowed' })
      const upstream = connect(Number(port), bareHost(host), () => {
        socket.write(ESTABLISHED)
        pipeline(socket, upstream, socket, ignore)
      }).on('error', () => socket.destroy())
    } else if (certificate?.checkHost(host) || (port !== 443 && calls.hasAnswer({ host, port }))) {
      socket.write(ESTABLISHED)
      readTunnel(socket, url).catch(() => socket.destroy())
    } else {
      calls.record({ method: 'CONNECT', url: target.origin, outcome: 'blocked' })
      socket.end('HTTP/1.1 503 Blocked in a rehearsal\r\ncontent-length: 0\r\n\r\n')
    }
  })
  return server
}

/** A proxy replaces `Host` with that of the target (RFC 9112 §3.2.2), so an allowed address leads to no other site. */
function withHost(headers: string[], request: IncomingMessage, target: URL): string[] {
  const chunked = request.headers['transfer-encoding'] ? ['Transfer-Encoding', 'chunked'] : []
  return ['Host', target.host, ...withoutHeaders(headers, (name) => name === 'host'), ...chunked]
}
