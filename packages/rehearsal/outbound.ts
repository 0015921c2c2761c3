import type { IncomingMessage, ServerResponse } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { bareHost } from '../model/traffic/origin.js'
import type { OutboundCall } from '../model/writes/prediction.js'

const MAX_CALLS = 100
const MAX_BODY_BYTES = 64 * 1024

export interface CannedAnswer {
  /** The default is 200. */
  status?: number
  headers?: Record<string, string>
  /** Anything but a string or bytes is sent as JSON. */
  body?: unknown
}

/** A host is written `name`, `name:port` or `*.name`, and a Unix socket as its path. */
export interface OutboundOptions {
  /** Hosts that a rehearsal may really talk to, by any protocol. */
  allow?: string[]
  /** What a rehearsal's HTTP calls to these hosts are answered with. */
  answers?: Record<string, CannedAnswer>
}

export interface Destination {
  host: string
  port?: number | string
}

/** Keeps the outbound calls of one rehearsal. */
export interface OutboundRecorder {
  calls: OutboundCall[]
  allows(destination: Destination): boolean
  hasAnswer(destination: Destination): boolean
  record(call: OutboundCall): void
  /** Answers in the place of the server at `origin`: as canned, or else with 503. */
  answer(origin: URL, request: IncomingMessage, response: ServerResponse): void
}

export function destinationOf({ hostname, port, protocol }: URL): Destination {
  return { host: hostname, port: port || (protocol === 'https:' ? 443 : 80) }
}

export function outboundRecorder({ allow = [], answers = {} }: OutboundOptions): OutboundRecorder {
  const calls: OutboundCall[] = []
  const record = (call: OutboundCall): void => {
    if (calls.length < MAX_CALLS) calls.push(call)
  }
  return {
    calls,
    record,
    allows: (destination) => allow.some((pattern) => matches(pattern, destination)),
    hasAnswer: (destination) => Object.keys(answers).some((pattern) => matches(pattern, destination)),
    answer(origin, request, response) {
      const canned = Object.entries(answers).find(([pattern]) => matches(pattern, destinationOf(origin)))?.[1]
      const outcome = canned ? 'canned' : 'blocked'
      const call: OutboundCall = { method: request.method as string, url: origin.origin + request.url, outcome }
      record(call)
      const { status = 200, headers, body = '' } = canned ?? { status: 503, body: { error: 'Blocked in a rehearsal' } }
      const isJson = typeof body !== 'string' && !(body instanceof Uint8Array)
      buffer(request).then(
        (sent) => {
          call.body = sent.toString('utf8', 0, MAX_BODY_BYTES)
          if (isJson) response.setHeader('content-type', 'application/json')
          response.writeHead(status, { ...headers, connection: 'close' }).end(isJson ? JSON.stringify(body) : body)
        },
        () => response.destroy(),
      )
    },
  }
}

function matches(pattern: string, { host, port }: Destination): boolean {
  const bare = (text: string): string => bareHost(text.toLowerCase())
  const wanted = bare(pattern)
  return [bare(host), bare(`${host}:${port}`)].some((name) =>
    wanted.startsWith('*.') ? name.endsWith(wanted.slice(1)) : name === wanted,
  )
}
