import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { listen } from '../../http/listen.js'
import { type Origin, parseOrigin } from '../../model/traffic/origin.js'
import { type Client, createClient } from '../../replay/client.js'
import { RunFailure } from './failure.js'
import { type ShellOptions, startShell } from './shell.js'
import type { SystemSettings } from './suite.js'

export const LOOPBACK = { host: '127.0.0.1', port: 0 }
const POLL_MS = 15

export interface System {
  ask: Client['ask']
  tail(): string
  close(): Promise<void>
}

/** A loopback address that nothing listens on at the moment. */
export async function freeOrigin(): Promise<Origin> {
  const server = createServer()
  const url = await listen(server, LOOPBACK, 'a free port')
  await once(server.close(), 'close')
  return parseOrigin(url, 'a free port')
}

/** Starts a system, and waits until its port takes connections and its `ready` path, if it has one, answers 2xx. */
export async function startSystem(
  { start, ready }: SystemSettings,
  origin: Origin,
  timeoutMs: number,
  options: ShellOptions,
): Promise<System> {
  const shell = startShell(start, options)
  const client = createClient(origin, timeoutMs)
  const close = async (): Promise<void> => void (await Promise.all([client.close(), shell.close()]))
  let status: number | undefined
  void shell.exited.then((ended) => {
    status = ended
  })

  async function isReady(): Promise<boolean> {
    if (ready) {
      const answer = await client.ask({ method: 'GET', path: ready, headers: [], body: Buffer.alloc(0) })
      return typeof answer !== 'string' && answer.status < 300
    }
    const socket = connect(Number(origin.port), origin.hostname)
    return once(socket, 'connect')
      .then(
        () => true,
        () => false,
      )
      .finally(() => socket.destroy())
  }

  const deadline = Date.now() + timeoutMs
  while (!(await isReady())) {
    if (status !== undefined || Date.now() > deadline) {
      const what =
        status === undefined
          ? 'was not ready on 127.0.0.1:$PORT within the timeout'
          : `ended with status ${status} before it was ready on $PORT`
      await close()
      throw new RunFailure(`"${start}" ${what}\n${shell.tail()}`)
    }
    await sleep(POLL_MS)
  }
  return { ask: client.ask, tail: shell.tail, close }
}
