import { request as httpRequest, type IncomingMessage, type ServerResponse } from 'node:http'
import type { Socket } from 'node:net'
import type { CapturedRequest, Observation } from '../model/traffic/exchange.js'
import { headerValue, withoutHeaders } from '../model/traffic/headers.js'
import { MAX_CHANGED_BYTES } from '../model/writes/row-change.js'
import { RehearsalStopped } from '../rehearsal/stopped.js'
import { connectInMemory } from './memory-socket.js'
import { bindEvents, inScope, type Scope } from './scope.js'

export type Handler = (request: IncomingMessage, response: ServerResponse) => unknown

const FRAMING = new Set(['content-length', 'transfer-encoding', 'connection', 'expect', 'upgrade'])

const injected = new WeakSet<IncomingMessage>()

/** Whether `request` is one that a rehearsal gave to the application. */
export function isInjected(request: IncomingMessage): boolean {
  return injected.has(request)
}

/**
 * Gives `request` to the application in memory, through Node's own HTTP parser, so that frameworks get real objects.
 * The request has the addresses of `outer`, the gateway's connection.
 */
export function inject(handler: Handler, scope: Scope, request: CapturedRequest, outer: Socket): Promise<Observation> {
  return new Promise((resolve, reject) => {
    const fail = (): void => reject(new RehearsalStopped('handler-failed', 'the handler threw or hung up'))
    const { remoteAddress, remotePort, remoteFamily, localAddress, localPort } = outer
    const socket = connectInMemory(
      (incoming, response) => {
        injected.add(incoming)
        bindEvents(scope, incoming, response)
        inScope(scope, async () => handler(incoming, response)).catch(fail)
      },
      { remoteAddress, remotePort, remoteFamily, localAddress, localPort, encrypted: Reflect.get(outer, 'encrypted') },
    )
    const { method, url: path, body } = request
    const headers = withoutHeaders(request.headers, (name) => FRAMING.has(name))
    const announced = body.length > 0 || headerValue(request.headers, 'content-length') !== undefined
    if (announced || method !== 'DELETE') headers.push('Content-Length', String(body.length))
    httpRequest({ method, path, headers, createConnection: () => socket }, (response) => {
      const chunks: Buffer[] = []
      let size = 0
      response.on('error', fail).on('data', (chunk: Buffer) => {
        size += chunk.length
        if (size <= MAX_CHANGED_BYTES) chunks.push(chunk)
        else reject(new RehearsalStopped('too-large', 'the response is larger than 32 MB'))
      })
      response.on('end', () => {
        resolve({ status: response.statusCode as number, headers: response.rawHeaders, body: Buffer.concat(chunks) })
      })
    })
      .on('error', fail)
      .end(body)
  })
}
