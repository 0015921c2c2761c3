import { createServer } from 'node:http'
import { createRouter } from '../../apis/router.js'
import { listen } from '../../http/listen.js'
import { pathSegments } from '../../model/settings/api-name.js'
import type { CapturedRequest } from '../../model/traffic/exchange.js'
import { RunFailure } from './failure.js'
import type { StubAnswer } from './suite.js'
import { LOOPBACK } from './system.js'

const MAX_BYTES_PER_STEP = 32 * 2 ** 20

export interface Call extends CapturedRequest {
  stub: string
}

export interface Stubs {
  host: string
  /** `STUB_NAME_URL` for each. */
  env: Record<string, string>
  /** The calls since the last time. */
  drain(): Call[]
  close(): void
}

/** One server for all stubs, each under its name. A call that no answer is written for gets a 404, and is kept too. */
export async function startStubs(stubs: Record<string, StubAnswer[]>): Promise<Stubs> {
  const routers = new Map(
    Object.entries(stubs).map(([stub, answers]) => [
      stub,
      createRouter(answers.map(({ on }, i) => ({ id: String(i), name: on, declared: true, settings: {} }))),
    ]),
  )
  const calls: Call[] = []
  let bytes = 0
  const server = createServer((request, response) => {
    const chunks: Buffer[] = []
    request.on('data', (chunk: Buffer) => {
      bytes += chunk.length
      if (bytes <= MAX_BYTES_PER_STEP) chunks.push(chunk)
    })
    request.on('end', () => {
      const [, stub = '', rest = ''] = /^\/([^/?]*)\/?(.*)$/s.exec(request.url ?? '') ?? []
      const call = {
        stub,
        method: request.method ?? '',
        url: `/${rest}`,
        headers: request.rawHeaders,
        body: Buffer.concat(chunks),
      }
      calls.push(call)
      const found = routers.get(stub)?.(call, pathSegments(call.url))
      const answer = typeof found === 'object' ? stubs[stub]?.[Number(found.id)] : undefined
      if (!answer) return void response.writeHead(404).end()
      const { status, headers, json, body } = answer
      response.writeHead(status, { ...(json !== undefined && { 'content-type': 'application/json' }), ...headers })
      response.end(json === undefined ? body : JSON.stringify(json))
    })
  })
  const url = await listen(server, LOOPBACK, 'a free port')
  return {
    host: new URL(url).host,
    env: Object.fromEntries(Object.keys(stubs).map((stub) => [`STUB_${stub.toUpperCase()}_URL`, `${url}/${stub}`])),
    drain() {
      if (bytes > MAX_BYTES_PER_STEP)
        throw new RunFailure('The stubs received more than the limit of 32 MiB in one step')
      bytes = 0
      return calls.splice(0)
    },
    close: () => server.close().closeAllConnections(),
  }
}
