// The program that starts the command inside the sandbox, and hands sockets out. It has no more rights than the command.
import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { connect, createServer, type Server, type Socket } from 'node:net'
import type { Command, Exit, FromSupervisor, ToSupervisor } from './messages.js'

const exitPort = createServer()
let child: ChildProcess | undefined

function send(message: FromSupervisor, handle?: Server | Socket, sent = (): void => {}): void {
  process.send?.(message, handle, sent)
}

function end(exit: Exit): void {
  send({ type: 'exit', ...exit }, undefined, () => process.exit())
}

function start({ program, args, env, cwd }: Command): void {
  exitPort.close()
  child = spawn(program, args, { env, cwd, stdio: 'inherit', detached: true })
  child.on('exit', (code, signal) => end({ code, signal }))
  child.on('error', ({ code }: NodeJS.ErrnoException) => {
    console.error(`understudy: ${program} ${code === 'ENOENT' ? 'was not found' : `cannot be run (${code})`}`)
    end({ code: code === 'ENOENT' ? 127 : 126, signal: null })
  })
}

async function connectTo(port: number): Promise<Socket | undefined> {
  for (const host of ['127.0.0.1', '::1']) {
    const socket = connect({ host, port, noDelay: true })
    if (await once(socket, 'connect').catch(() => false)) return socket
  }
  return undefined
}

process.on('disconnect', () => process.exit())
process.on('message', async (message: ToSupervisor) => {
  if (message.type === 'start') start(message.command)
  else if (message.type === 'connect') send({ type: 'connected', id: message.id }, await connectTo(message.port))
  // A terminal sends Ctrl-C to the whole process group, and a shell script relies on that.
  else if (child?.pid && child.exitCode === null && child.signalCode === null)
    process.kill(message.signal === 'SIGINT' ? -child.pid : child.pid, message.signal)
})
exitPort.listen(Number(process.argv[2]), '127.0.0.1', () => send({ type: 'ready' }, exitPort))
