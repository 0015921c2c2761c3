import { hash } from 'node:crypto'
import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { appendCheck, type Case, fingerprintOf } from '../../packages/suite/history/archive.js'
import { ROOT, run } from '../harness/command.js'
import { project } from '../suite/project.js'
import { printTable, spread } from './measure.js'

const COMMITS = 100
const CASES = 28_000
const ROUNDS = 7

/** Timed inside a new process each round, so with cold code, from listing the archive to the finished classes. */
const TIMER = `
const { listChecks } = await import('${join(ROOT, 'dist/packages/suite/history/archive.js')}')
const { classify } = await import('${join(ROOT, 'dist/packages/suite/history/classify.js')}')
const [archive, from, to, ...between] = process.argv.slice(1)
const started = performance.now()
const { counts } = await classify(listChecks(archive), from, to, between)
console.log(JSON.stringify({ ms: performance.now() - started, counts }))`

/** Each commit changes the behaviour of 20 cases, and every tenth adds a scenario among the others. */
export default async function history() {
  const repo = project({})
  const archive = join(repo.folder, '.git', 'archive')
  const caseOf = (n: number) => {
    const scenario = `orders/scenario-${Math.floor(n / 20)}`
    return {
      scenario,
      step: `POST /accounts/${n}/orders`,
      definition: fingerprintOf(scenario),
      fingerprint: fingerprintOf(`${n}`),
      verdict: 'match',
      ms: n % 97,
    }
  }
  const cases = Array.from({ length: CASES }, (_, n) => caseOf(n))
  const commits: string[] = []
  for (let c = 0; c < COMMITS; c++) {
    for (let i = 0; i < 20; i++) {
      const n = (c * 7919 + i * 1301) % CASES
      cases[n] = { ...(cases[n] as Case), fingerprint: fingerprintOf(`${n} ${c}`) }
    }
    if (c % 10 === 9) cases.splice(c * 200, 0, ...Array.from({ length: 20 }, (_, i) => caseOf(cases.length + i)))
    const commit = repo.commit()
    commits.push(commit)
    appendCheck(archive, { commit, dirty: false, code: hash('sha1', commit), at: new Date() }, cases)
  }
  const [first, last] = [commits[0], commits.at(-1)] as [string, string]
  const rows: string[][] = []
  for (const [title, between] of [
    ['Classes', []],
    ['Classes, and the first changed commit of each', commits.slice(1, -1)],
  ] as const) {
    const times: number[] = []
    let drifted = 0
    for (let round = 0; round < ROUNDS; round++) {
      const { stdout } = await run([archive, first, last, ...between], {
        program: [process.execPath, '--input-type=module', '-e', TIMER],
      })
      const { ms, counts } = JSON.parse(stdout)
      times.push(ms)
      drifted = counts.drifted
    }
    rows.push([title, spread(times), String(drifted)])
  }
  const times: number[] = []
  let drifted = 0
  for (let round = 0; round < ROUNDS; round++) {
    const started = performance.now()
    const { stdout } = await run(['history', first, last, '--archive', archive, '--json'], { cwd: repo.folder })
    times.push(performance.now() - started)
    drifted = JSON.parse(stdout).counts.drifted
  }
  rows.push(["The whole command, with Node's start and git", spread(times), String(drifted)])
  const bytes = readdirSync(archive).reduce((sum, name) => sum + statSync(join(archive, name)).size, 0)
  console.log(
    `The first and last of ${COMMITS} commits × ${CASES.toLocaleString('en')} cases, ${Math.round(bytes / 2 ** 20)} MiB\n`,
  )
  printTable(['', 'ms', 'Drifted'], rows)
}
