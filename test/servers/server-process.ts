import { type ChildProcess, spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, mkdtempSync, openSync, readFileSync } from 'node:fs'
import type { Socket } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'

export interface Server {
  readonly port: number
  /** Changes with each restart. */
  readonly pid: number
  /** Holds the data and `server.log`. */
  readonly folder: string
  /** Sends `signal`, by default SIGKILL, to the server and its children, and waits until it has ended. */
  kill(signal?: NodeJS.Signals): Promise<void>
  /** Kills the server if it runs, starts it on the same port and data, and waits until it serves. */
  restart(): Promise<void>
  /** SIGSTOP: connections stay open and nothing is answered. */
  freeze(): void
  thaw(): void
  /** Ends the server and removes its folder. */
  close(): Promise<void>
}

export interface Launch {
  program: string
  args: string[]
  port: number
  /** What the server logs once it serves. */
  ready: RegExp
  user?: { uid: number; gid: number }
  /** Sent by `close()`, for a server that must release something outside its folder. */
  closeSignal?: NodeJS.Signals
}

const START_TIMEOUT_MS = 110_000

// Reads the server's current pid until the pipe closes, which it does however this process ends.
const WATCHDOG = `
  while read -r line; do pid=$line; done
  if [ -n "$pid" ]; then kill -STOP "$pid"; kill -KILL $(pgrep -P "$pid") "$pid"; fi
  rm -rf "$0" || { sleep 1; rm -rf "$0"; }`

/** Runs the server that `prepare` sets up in a new folder. Neither outlives this process, nor keeps it alive. */
export async function startServer(name: string, prepare: (folder: string) => Promise<Launch>): Promise<Server> {
  const folder = mkdtempSync(join(tmpdir(), `understudy-${name}-`))
  const logFile = join(folder, 'server.log')
  const watchdog = spawn('sh', ['-c', WATCHDOG, folder], { detached: true, stdio: ['pipe', 'ignore', 'ignore'] })
  watchdog.unref()
  ;(watchdog.stdin as Socket).unref()
  let child: ChildProcess | undefined

  async function run(launch: Launch): Promise<void> {
    const log = openSync(logFile, 'w')
    const started = spawn(launch.program, launch.args, { cwd: folder, stdio: ['ignore', log, log], ...launch.user })
    closeSync(log)
    if (started.pid) watchdog.stdin.write(`${started.pid}\n`)
    await once(started, 'spawn')
    child = started
    started.once('exit', () => watchdog.stdin.write('\n')).unref()
    const deadline = Date.now() + START_TIMEOUT_MS
    while (!launch.ready.test(readFileSync(logFile, 'utf8'))) {
      if (!isRunning(started) || Date.now() > deadline) {
        throw new Error(`${name} did not start:\n${readFileSync(logFile, 'utf8').slice(-4000)}`)
      }
      await sleep(20)
    }
  }

  async function end(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    if (!isRunning(child)) return
    child.ref()
    const exited = once(child, 'exit')
    signalFamily(child, signal)
    if (signal !== 'SIGKILL') signalFamily(child, 'SIGCONT')
    await exited
  }

  async function close(signal?: NodeJS.Signals): Promise<void> {
    await end(signal)
    if (!isRunning(watchdog)) return
    watchdog.ref()
    watchdog.stdin.end()
    await once(watchdog, 'exit')
  }

  try {
    const launch = await prepare(folder)
    await run(launch)
    return {
      port: launch.port,
      folder,
      get pid() {
        return child?.pid as number
      },
      kill: end,
      async restart() {
        await end()
        // Killed children can hold the port or shared memory for a moment after their parent has gone.
        await run(launch).catch(async () => {
          await end()
          await sleep(1000)
          await run(launch)
        })
      },
      freeze: () => signalFamily(child, 'SIGSTOP'),
      thaw: () => signalFamily(child, 'SIGCONT'),
      close: () => close(launch.closeSignal),
    }
  } catch (error) {
    await close()
    throw error
  }
}

function isRunning(child: ChildProcess | undefined): child is ChildProcess {
  return child !== undefined && child.exitCode === null && child.signalCode === null
}

/** PostgreSQL's children each lead a session of their own, so a process group would not reach them. */
function signalFamily(parent: ChildProcess | undefined, signal: NodeJS.Signals): void {
  if (!isRunning(parent)) return
  // Stopped first, so that it starts no child after they are listed.
  parent.kill('SIGSTOP')
  const children = spawnSync('pgrep', ['-P', String(parent.pid)], { encoding: 'utf8' }).stdout.match(/\d+/g) ?? []
  for (const pid of children) process.kill(Number(pid), signal)
  parent.kill(signal)
}
