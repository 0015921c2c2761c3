import { execFile } from 'node:child_process'
import { cpSync, mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { describe, expect, it, onTestFinished } from 'vitest'
import { ROOT, scratchFolder } from '../harness/command.js'
import { startServe } from '../harness/serve.js'
import { startSystem } from '../harness/system.js'

const inFolder =
  (cwd: string) =>
  async (program: string, ...args: string[]) =>
    (await promisify(execFile)(program, args, { cwd })).stdout.trim()

/** Packing builds, so it works on a copy and leaves this checkout's dist/ to the other tests. */
async function copyOfSource() {
  const copy = scratchFolder()
  for (const file of (await inFolder(ROOT)('git', 'ls-files', '--cached', '--others', '--exclude-standard')).split(
    '\n',
  )) {
    mkdirSync(dirname(join(copy, file)), { recursive: true })
    cpSync(join(ROOT, file), join(copy, file))
  }
  return copy
}

/** npm builds and packs a git dependency as `npm pack` does, so this stands for a tarball too. */
async function gitUrl() {
  const copy = await copyOfSource()
  const git = (...args: string[]) =>
    inFolder(copy)('git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args)
  await git('init')
  await git('add', '.')
  await git('commit', '--message', 'Copy')
  return `git+file://${copy}`
}

const APP = `
import Fastify from 'fastify'
import { gateway } from 'understudy-verifier/gateway'

export const register = () => Fastify().register(gateway, { kafka: { brokers: ['127.0.0.1:9092'] }, redis: 'redis://127.0.0.1' })
// @ts-expect-error The options are typed.
export const mistyped = () => Fastify().register(gateway, { kafka: 9092 })
console.log(typeof gateway)
`

// It downloads every dependency, so only CI runs it.
describe.runIf(process.env.CI)('the package, installed into an empty folder (CI only)', () => {
  it('from a git URL, serves, and its plugin imports with types', { timeout: 400_000 }, async () => {
    const cwd = scratchFolder()
    const exec = inFolder(cwd)
    writeFileSync(join(cwd, 'package.json'), '{ "type": "module" }')
    await exec('npm', 'install', '--no-audit', '--no-fund', '--prefer-offline', await gitUrl())

    writeFileSync(join(cwd, 'app.ts'), APP)
    await exec(join(ROOT, 'node_modules/.bin/tsc'), '--strict', '--module', 'nodenext', '--types', 'node', 'app.ts')
    expect(await exec('node', 'app.js')).toBe('function')

    const system = await startSystem()
    onTestFinished(system.close)
    const serve = await startServe({
      legacy: system.url,
      candidate: system.url,
      cwd,
      data: join(cwd, 'data'),
      program: [join(cwd, 'node_modules/.bin/understudy')],
    })
    await fetch(`${serve.proxy}/hello`)
    expect(await serve.api.settled('GET /hello', 1)).toEqual({ match: 1 })
    expect(await serve.stop()).toBe(0)
  })
})
