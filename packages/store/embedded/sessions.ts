import { createServer, type Server, type Socket } from 'node:net'
import type { PGlite } from '@electric-sql/pglite'
import pLimit, { type LimitFunction } from 'p-limit'
import { CANCEL_REQUEST, type Frame, frame, int32, SSL_REQUEST, typeOf } from '../../database/postgres/frames.js'
import { messageReader, readStartup } from '../../database/postgres/reader.js'

type Setting = [name: string, value: string]

const IDLE = frame('Z', Buffer.from('I'))
const GREETING = Buffer.concat([frame('R', int32(0)), frame('K', int32(0), int32(0)), IDLE])
const ROLLBACK = Buffer.concat([frame('S'), frame('Q', 'rollback')])

/**
 * Lets connections share PGlite's one session as a transaction pooler would. A connection has it from its first
 * message until it is idle again, with its own start-up options and its own names for prepared statements. Any other
 * user of the session must go through `withSession` too.
 */
export function sessionServer(db: PGlite, withSession: LimitFunction = pLimit(1)): Server {
  let applied: Setting[] = []
  let connections = 0

  async function apply(settings: Setting[]): Promise<void> {
    if (String(settings) === String(applied)) return
    for (const [name] of applied) await db.query('select set_config($1, null, false)', [name])
    for (const setting of settings) await db.query('select set_config($1, $2, false)', setting)
    applied = settings
  }

  async function serve(socket: Socket): Promise<void> {
    const startup = await readStartup(socket)
    const request = startup.int32()
    if (request === CANCEL_REQUEST) return
    socket.write(request === SSL_REQUEST ? 'N' : GREETING)
    if (request === SSL_REQUEST) return serve(socket)
    const settings = settingsIn(startup.bytes())
    const prefix = `${connections++} `
    const reader = messageReader(socket)
    reader.setLimit(Number.POSITIVE_INFINITY)
    const hasMore = async (): Promise<boolean> => typeOf(await reader.peek()) !== 'X'

    async function serveUntilIdle(): Promise<void> {
      let idle = false
      try {
        await apply(settings)
        while (!idle && (await hasMore())) {
          const message = await reader.next()
          const answer = Buffer.from(await db.execProtocolRaw(withPrefix(message, prefix), { syncToFs: false }))
          socket.write(answer)
          idle = 'QS'.includes(typeOf(message)) && answer.subarray(-IDLE.length).equals(IDLE)
        }
      } finally {
        if (!idle) await db.execProtocolRaw(ROLLBACK)
      }
    }
    while (await hasMore()) await withSession(serveUntilIdle)
  }

  return createServer((socket) => {
    socket.on('error', () => {})
    serve(socket)
      .catch(() => {})
      .finally(() => socket.destroySoon())
  })
}

function settingsIn(startup: Buffer): Setting[] {
  const options = /(?:^|\0)options\0([^\0]*)/.exec(startup.toString())?.[1] ?? ''
  return [...options.matchAll(/-c ([^=\s]+)=(\S+)/g)].map(([, name, value]) => [name as string, value as string])
}

/** Prefixes the name of the prepared statement in a Parse, Bind, Describe or Close. */
function withPrefix(message: Frame, prefix: string): Frame {
  const type = typeOf(message)
  const namesStatement = (type === 'D' || type === 'C') && message.toString('latin1', 5, 6) === 'S'
  const at = type === 'P' ? 5 : type === 'B' ? message.indexOf(0, 5) + 1 : namesStatement ? 6 : undefined
  if (at === undefined || message[at] === 0) return message
  return frame(type, message.subarray(5, at), Buffer.from(prefix), message.subarray(at))
}
