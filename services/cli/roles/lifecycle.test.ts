import { existsSync } from 'node:fs'
import { expect, it } from 'vitest'
import { launch, ROOT } from '../../../test/harness/command.js'

it.skipIf(!existsSync('/dev/full'))('a command whose log cannot be written runs on, and stops cleanly', async () => {
  const script = `
    import { runUntilStopped } from './dist/services/cli/roles/lifecycle.js'
    await runUntilStopped('info', async ({ log }) => {
      let lines = 0
      setInterval(() => {
        log.info({}, 'A line')
        if (++lines === 10) console.log('running')
      }, 5)
    })`
  const program = ['sh', '-c', 'exec "$@" 2>/dev/full', 'sh', process.execPath]
  const running = launch(['--input-type=module', '--eval', script], { program, cwd: ROOT })
  await running.printed(/running/)
  expect(await running.stop()).toBe(0)
})
