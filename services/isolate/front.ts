import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { forward } from '../../packages/http/forward.js'
import { MAX_HEADER_BYTES } from '../../packages/http/message.js'
import type { Connections } from '../../packages/http/pool.js'
import { isSafeMethod } from '../../packages/model/settings/api-name.js'
import type { Origin } from '../../packages/model/traffic/origin.js'
import {
  ISOLATED_HEADER,
  ISOLATED_PATH,
  type IsolatedReply,
  type IsolatedWrite,
  openIsolatedWrite,
  sealIsolatedReply,
} from '../../packages/rehearsal/protocol/isolated.js'
import { LINGER_MS } from '../../packages/rehearsal/protocol/proxy-command.js'
import { CUTOVER_HEADER, REFUSAL_HEADER, REHEARSING } from '../../packages/rehearsal/protocol/reply.js'
import { MAX_BUDGET_MS, MAX_REHEARSAL_BYTES } from '../../packages/rehearsal/protocol/request.js'
import { createClient } from '../../packages/replay/client.js'
import type { Keys } from '../../packages/secret/keys.js'
import { isReplayMark, REPLAY_HEADER } from '../../packages/secret/replay-mark.js'

const NOT_SERVING = 'This instance runs under understudy isolate, where nothing is kept, so it serves no clients.\n'

export interface FrontOptions {
  /** The command's server, and the connections into the sandbox that reach it. */
  app: Origin
  connections: Connections
  /** Without them no write is let in. */
  keys?: Keys
  /** Whether the proxy that the sandbox leads to has this rehearsal open. */
  isOpen(turn: string): Promise<boolean>
  /** Called when a request finds nobody listening. */
  failed(error: Error): void
}

/**
 * The server in front of an isolated command. It lets in reads, and the writes that a gateway has sealed for a
 * rehearsal. Any other write would be acknowledged and then lost, so it is turned away, as is a cut-over request.
 */
export function createFront({ app, connections, keys, isOpen, failed }: FrontOptions): Server {
  const client = createClient(app, MAX_BUDGET_MS + LINGER_MS, connections)

  async function deliver({ turn, request: { url: path, ...request } }: IsolatedWrite): Promise<IsolatedReply> {
    if (!(await isOpen(turn))) return 'other-proxy'
    const answer = await client.ask({ ...request, path, headers: [...request.headers] })
    if (answer === 'unreachable') failed(new Error('a write got no answer'))
    return answer
  }

  async function rehearse(req: IncomingMessage, res: ServerResponse): Promise<void> {
    const refuse = (why: string): void => void res.writeHead(403, { [REFUSAL_HEADER]: why }).end()
    if (!(Number(req.headers['content-length']) <= MAX_REHEARSAL_BYTES)) return refuse('too-large')
    const write = keys && openIsolatedWrite(keys, await buffer(req))
    if (!write) return refuse('wrong-secret')
    res.end(sealIsolatedReply(keys, write.turn, await deliver(write)))
  }

  return createServer({ keepAliveTimeout: 60_000, maxHeaderSize: MAX_HEADER_BYTES }, (req, res) => {
    const { method = '', url = '', headers } = req
    const isRead = isSafeMethod(method) || (keys !== undefined && isReplayMark(keys, headers[REPLAY_HEADER]))
    const isOwn = url.endsWith(ISOLATED_PATH)
    if (isOwn && method === 'POST') rehearse(req, res).catch(() => res.destroy())
    else if (isOwn) res.writeHead(204, { [ISOLATED_HEADER]: '1' }).end()
    else if (isRead && !(CUTOVER_HEADER in headers)) forward({ connections, failed }, req, res)
    else res.writeHead(503, { [REFUSAL_HEADER]: REHEARSING, 'content-type': 'text/plain' }).end(NOT_SERVING)
  })
}
