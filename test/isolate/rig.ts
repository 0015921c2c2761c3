import { fileURLToPath } from 'node:url'
import { expect, vi } from 'vitest'
import { launch, type RunOptions } from '../harness/command.js'

export const fixture = (name) => fileURLToPath(new URL(name, import.meta.url))

/** The arguments of `understudy isolate` on free ports. */
export const isolating = (database, command, flags = []) => [
  ...['isolate', '--database', database, '--port', '0', '--proxy-port', '0', ...flags],
  ...['--', ...command],
]

/** Starts a server under `understudy isolate`, and waits until it answers `readyPath`. */
export async function startIsolated(args, readyPath, options?: RunOptions) {
  const running = launch(args, options)
  const [line] = await running.printed(/^\{.* is up"\}$/m)
  const { instance, proxy } = JSON.parse(line)
  const isUp = async () => expect((await fetch(instance + readyPath)).status, running.output.stderr).toBe(200)
  await vi.waitFor(isUp, { timeout: 100_000, interval: 200 })
  return { ...running, instance, proxy, flags: ['--rehearsal-url', instance, '--db-proxy', proxy] }
}
