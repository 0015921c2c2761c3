import { Server, Socket } from 'node:net'
import { homedir, tmpdir } from 'node:os'
import { unlessThrown } from '../../../packages/runtime/unless-thrown.js'
import { UsageError } from '../../../packages/runtime/usage-error.js'
import type { Command, Exit, FromSupervisor, ToSupervisor } from './messages.js'
import { enterNamespaces } from './namespaces.js'

const REFUSAL =
  'This system does not let isolate contain the command, so it was not started. That takes Linux 5.11 or newer, ' +
  'unprivileged user namespaces, util-linux and iproute2. Otherwise run the instance in a container that can reach ' +
  'only understudy db-proxy, and give the gateway --rehearsal-contained. See docs/guides/db-proxy.md.'

export interface SandboxOptions {
  /** The port on the sandbox's loopback that leads out of it. */
  exitPort: number
  /** Takes each connection to that port. */
  onExit(socket: Socket): void
}

/** Namespaces with no network, in which whatever is written to disk is kept in memory and ends with the command. */
export interface Sandbox {
  /** Runs the one command, in this process's working folder. Resolves when none of its processes is left. */
  run(command: Omit<Command, 'cwd'>): Promise<Exit>
  signal(signal: NodeJS.Signals): void
  /** Connects to a port on the sandbox's loopback. */
  connect(port: number): Promise<Socket>
  close(): Promise<void>
}

/** Throws a `UsageError` that names the alternative if the system does not allow it. */
export async function openSandbox({ exitPort, onExit }: SandboxOptions): Promise<Sandbox> {
  if (process.platform !== 'linux') throw new UsageError(REFUSAL)
  const cwd = process.cwd()
  const { child, ended } = enterNamespaces([cwd, tmpdir(), unlessThrown(homedir) ?? cwd], exitPort)
  const send = (message: ToSupervisor): void => void child.send(message, () => {})
  const connecting = new Map<number, (handle: unknown) => void>()
  let lastId = 0
  let exit: Exit = { code: null, signal: 'SIGKILL' }

  const server = await new Promise<Server>((resolve, reject) => {
    child.on('message', (message: FromSupervisor, handle) => {
      if (message.type === 'ready' && handle instanceof Server) resolve(handle)
      else if (message.type === 'connected') connecting.get(message.id)?.(handle)
      else if (message.type === 'exit') exit = message
    })
    void ended.then(() => {
      for (const settle of connecting.values()) settle(undefined)
      reject(new UsageError(REFUSAL))
    })
  })
  server.on('connection', onExit)

  return {
    run(command) {
      send({ type: 'start', command: { ...command, cwd } })
      return ended.then(() => exit)
    },
    signal: (signal) => send({ type: 'signal', signal }),
    connect: (port) =>
      new Promise((resolve, reject) => {
        const id = ++lastId
        const settle = (handle?: unknown): void => {
          connecting.delete(id)
          if (handle instanceof Socket) resolve(handle)
          else reject(new Error(`nothing listens on port ${port} in the sandbox`))
        }
        connecting.set(id, settle)
        if (child.connected) send({ type: 'connect', id, port })
        else settle()
      }),
    async close() {
      server.close()
      child.kill('SIGKILL')
      await ended
    },
  }
}
