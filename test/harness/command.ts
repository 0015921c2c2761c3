import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const ROOT = fileURLToPath(new URL('../..', import.meta.url))
export const MAIN = join(ROOT, 'dist/services/cli/main.js')
export const SECRET = 'a secret that only the tests use'
export const TOKEN = 'a-token-that-only-the-tests-use'

const children = new Set<ReturnType<typeof spawn>>()
const folders: string[] = []

/** Ends what a test file left behind. */
export function cleanUp() {
  for (const child of children) child.kill('SIGKILL')
  for (const folder of folders.splice(0)) rmSync(folder, { recursive: true, force: true, maxRetries: 3 })
}
process.on('exit', cleanUp)

export function scratchFolder() {
  folders.push(mkdtempSync(join(tmpdir(), 'understudy-test-')))
  return folders.at(-1) as string
}

export interface RunOptions {
  env?: Record<string, string | undefined>
  cwd?: string
  /** The program and its first arguments, instead of the built `understudy`. */
  program?: string[]
}

/** A test's embedded store is too short-lived to repay the optimising of all but its hottest code. */
const UNDERSTUDY = [process.execPath, ...(process.env.VITEST ? ['--wasm-tiering-budget=200000000'] : []), MAIN]

export function launch(args: string[], { env, cwd, program = UNDERSTUDY }: RunOptions = {}) {
  const child = spawn(program[0] as string, [...program.slice(1), ...args], {
    cwd,
    env: { ...process.env, UNDERSTUDY_SECRET: SECRET, UNDERSTUDY_ADMIN_TOKEN: TOKEN, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  })
  children.add(child)
  const output = { stdout: '', stderr: '' }
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      output[stream] += text
      child.emit('output')
    })
  }
  const exited = once(child, 'close').then(([code]) => {
    children.delete(child)
    return code as number | null
  })
  return {
    child,
    output,
    exited,
    /** Waits until the process has printed something that matches. */
    async printed(pattern: RegExp) {
      const died = exited.then((code) => new Error(`exited with ${code}:\n${output.stdout}${output.stderr}`))
      for (;;) {
        const match = pattern.exec(output.stdout) ?? pattern.exec(output.stderr)
        if (match) return match
        const event = await Promise.race([new Promise((resolve) => child.once('output', resolve)), died])
        if (event instanceof Error) throw event
      }
    },
    stop(signal: NodeJS.Signals = 'SIGTERM') {
      child.kill(signal)
      return exited
    },
  }
}

export async function run(args: string[], options?: RunOptions) {
  const { exited, output } = launch(args, options)
  return { code: await exited, ...output }
}

/** Starts a long-lived command, and gives it with the URLs from its "is up" log line. */
export async function start(args: string[], options?: RunOptions) {
  const running = launch(args, options)
  const [line] = await running.printed(/^\{.* is up"\}$/m)
  const urls: { proxy: string; admin: string; status: string } = JSON.parse(line)
  return { ...running, proxy: urls.proxy, admin: urls.admin, status: urls.status }
}
