import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { unlessThrown } from '../../runtime/unless-thrown.js'

const TAIL_LENGTH = 2000
const MAX_OUTPUT_BYTES = 4 * 2 ** 20
const GRACE_MS = 2000

export interface Shell {
  /** The exit status, or 128 if a signal ended it. What it left running is ended with it. */
  exited: Promise<number>
  /** Undefined if there was more than the limit. */
  stdout(): Buffer | undefined
  /** The end of all that it printed. */
  tail(): string
  close(): Promise<void>
}

export interface ShellOptions {
  cwd: string
  env: NodeJS.ProcessEnv
  signal: AbortSignal
  /** Also gets all that is printed. */
  echo?: NodeJS.WritableStream
}

/** The environment without Understudy's own settings and secrets. */
export function inheritedEnvironment(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('UNDERSTUDY_')))
}

/** Runs a command in a process group of its own. It has no input. */
export function startShell(command: string, { cwd, env, signal, echo }: ShellOptions): Shell {
  signal.throwIfAborted()
  const child = spawn(command, { cwd, env, shell: true, detached: true, stdio: ['ignore', 'pipe', 'pipe'] })
  const chunks: Buffer[] = []
  let length = 0
  let tail = ''
  let ended = false
  child.stdout.on('data', (chunk: Buffer) => {
    length += chunk.length
    if (length <= MAX_OUTPUT_BYTES) chunks.push(chunk)
  })
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (chunk: Buffer) => {
      tail = (tail + chunk).slice(-2 * TAIL_LENGTH)
      echo?.write(chunk)
    })
  }

  function send(name: NodeJS.Signals): void {
    // The group may have ended already.
    unlessThrown(() => !ended && child.pid && process.kill(-child.pid, name))
  }
  const kill = (): void => send('SIGKILL')
  signal.addEventListener('abort', kill)
  child.once('exit', () => {
    kill()
    // A daemon that left the group may hold the pipes open.
    setTimeout(() => [child.stdout, child.stderr].map((stream) => stream.destroy()), GRACE_MS).unref()
  })
  const exited = once(child, 'close')
    .then(
      ([status]) => (status as number | null) ?? 128,
      (error: Error) => {
        tail = error.message
        return 127
      },
    )
    .finally(() => {
      ended = true
      signal.removeEventListener('abort', kill)
    })
  return {
    exited,
    stdout: () => (length > MAX_OUTPUT_BYTES ? undefined : Buffer.concat(chunks)),
    // Half of a secret would no longer look like one, so the cut is made between words.
    tail: () => (tail.length > TAIL_LENGTH ? tail.slice(-TAIL_LENGTH).replace(/^\S*/, '…') : tail).trim(),
    async close() {
      send('SIGTERM')
      const timer = setTimeout(kill, GRACE_MS)
      await exited
      clearTimeout(timer)
    },
  }
}
