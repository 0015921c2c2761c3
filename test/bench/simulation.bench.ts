import { join } from 'node:path'
import { ROOT, run, scratchFolder } from '../harness/command.js'
import { freshDatabase, isInstalled } from '../servers/index.js'
import { printTable } from './measure.js'

/** The whole `check` command on ten years of a loan, once for each line. */
export default async function simulation() {
  const databases = { embedded: undefined, ...(isInstalled('postgres') && { PostgreSQL: await freshDatabase() }) }
  const rows: string[][] = []
  for (const [name, url] of Object.entries(databases)) {
    for (const bug of ['planted', undefined]) {
      const args = ['check', '--json', '--suite', join(ROOT, 'test/suite/loan'), '--archive', scratchFolder()]
      const started = performance.now()
      const { stdout } = await run(args, { env: { LEAP_YEAR_BUG: bug, UNDERSTUDY_POSTGRES: url } })
      const [{ outcome, why, effects }] = JSON.parse(stdout).scenarios
      rows.push([
        name,
        bug ?? 'none',
        ((performance.now() - started) / 1000).toFixed(1),
        String(effects.responses),
        why ?? outcome,
      ])
    }
  }
  printTable(['Database', 'Leap-year bug', 'Seconds', 'Requests', 'Result'], rows)
}
