import { createServer, type Server, type Socket } from 'node:net'
import type { PGlite } from '@electric-sql/pglite'

const SSL_REQUEST = 80_877_103
const CANCEL_REQUEST = 80_877_102
const GREETING = Buffer.concat([message('R', '\0\0\0\0'), message('K', '\0'.repeat(8)), message('Z', 'I')])
const IDLE = message('Z', 'I')

/**
 * Lets connections share PGlite's one session as a transaction pooler would. A connection has it from its first
 * message until it is idle again, with its own start-up options and its own names for prepared statements.
 */
export function sessionServer(db: PGlite): Server {
  let queue: Promise<void> = Promise.resolve()
  let applied: [name: string, value: string][] = []
  let connections = 0

  function takeSession(): Promise<() => void> {
    return new Promise((granted) => {
      queue = queue.then(() => new Promise(granted))
    })
  }

  async function apply(settings: typeof applied): Promise<void> {
    if (String(settings) === String(applied)) return
    for (const [name] of applied) await db.query('select set_config($1, null, false)', [name])
    for (const setting of settings) await db.query('select set_config($1, $2, false)', setting)
    applied = settings
  }

  async function serve(socket: Socket): Promise<void> {
    const prefix = `${connections++} `
    let settings: typeof applied | undefined
    let release: (() => void) | undefined
    try {
      for await (const received of messagesOf(socket, () => settings !== undefined)) {
        if (!settings) {
          const request = received.readInt32BE(4)
          if (request === CANCEL_REQUEST) return
          if (request !== SSL_REQUEST) settings = optionsOf(received)
          socket.write(settings ? GREETING : 'N')
          continue
        }
        const type = received.toString('latin1', 0, 1)
        if (type === 'X') return
        if (!release) {
          release = await takeSession()
          await apply(settings)
        }
        const answer = Buffer.from(await db.execProtocolRaw(withPrefix(received, type, prefix), { syncToFs: false }))
        socket.write(answer)
        if ((type !== 'Q' && type !== 'S') || !answer.subarray(-IDLE.length).equals(IDLE)) continue
        release()
        release = undefined
      }
    } finally {
      if (release)
        await db.execProtocolRaw(Buffer.concat([message('S', ''), message('Q', 'rollback\0')])).finally(release)
    }
  }

  return createServer((socket) => {
    socket.on('error', () => {})
    serve(socket)
      .catch(() => {})
      .finally(() => socket.end())
  })
}

/** Whole messages. Until the start-up is over they have no type byte. */
async function* messagesOf(socket: Socket, typed: () => boolean): AsyncGenerator<Buffer> {
  let chunks: Buffer[] = []
  let have = 0
  let need = 5
  for await (const chunk of socket.iterator({ destroyOnReturn: false })) {
    have += chunks[chunks.push(chunk) - 1]?.length ?? 0
    if (have < need) continue
    let bytes = Buffer.concat(chunks)
    for (;;) {
      const start = Number(typed())
      need = bytes.length < 5 ? 5 : start + bytes.readInt32BE(start)
      if (bytes.length < need) break
      yield bytes.subarray(0, need)
      bytes = bytes.subarray(need)
    }
    chunks = [bytes]
    have = bytes.length
  }
}

function optionsOf(startup: Buffer): [string, string][] {
  const options = /\0options\0([^\0]*)/.exec(startup.toString())?.[1] ?? ''
  return [...options.matchAll(/-c ([^=\s]+)=(\S+)/g)].map(([, name, value]) => [name as string, value as string])
}

/** Parse, Bind, Describe and Close can name a prepared statement. */
function withPrefix(received: Buffer, type: string, prefix: string): Buffer {
  const namesStatement = (type === 'D' || type === 'C') && received.toString('latin1', 5, 6) === 'S'
  const at = type === 'P' ? 5 : type === 'B' ? received.indexOf(0, 5) + 1 : namesStatement ? 6 : undefined
  if (at === undefined || received[at] === 0) return received
  return message(type, Buffer.concat([received.subarray(5, at), Buffer.from(prefix), received.subarray(at)]))
}

function message(type: string, body: string | Buffer): Buffer {
  const bytes = Buffer.concat([Buffer.from(`${type}\0\0\0\0`), Buffer.from(body)])
  bytes.writeInt32BE(bytes.length - 1, 1)
  return bytes
}
