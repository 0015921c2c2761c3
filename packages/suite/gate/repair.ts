import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { causesOf } from '../../report/runs/views.js'
import { counted } from '../../report/wording.js'
import { UsageError } from '../../runtime/usage-error.js'
import { commitOf, git } from '../git.js'
import { type Checked, exitStatusOfChecks, resultsOf } from '../scenarios/check.js'
import { checkData } from '../scenarios/evidence.js'
import { startShell } from '../scenarios/shell.js'
import { digestOf, type Suite } from '../scenarios/suite.js'
import type { ReadSuite } from './base.js'
import { tamperingSince } from './gate.js'
import { tasksText } from './tasks.js'
import { suiteStateOf } from './weakening.js'

export interface RepairOptions {
  read: ReadSuite
  /** Checks the candidate against the suite as it was first read. */
  check(): Promise<Checked[]>
  command: string
  build: string | undefined
  rounds: number
  /** For each run of a command. */
  timeoutMs: number
  /** Where the tasks and the record go. */
  folder: string
  env: NodeJS.ProcessEnv
  signal: AbortSignal
  say(line: string): void
}

export interface Repaired {
  outcome: 'passed' | 'limit reached' | 'stalled' | 'tampered'
  /** How often the command ran. */
  rounds: number
  tampering: string[]
  checks: Checked[]
}

/** Runs the repair command and checks again, until the suite passes, a round changes nothing, or the rounds run out. */
export async function repair(suite: Suite, options: RepairOptions): Promise<Repaired> {
  const { folder, say, signal } = options
  const initial = suiteStateOf(suite)
  const save = (name: string, data: object): void =>
    writeFileSync(join(folder, name), `${JSON.stringify(data, null, 2)}\n`)

  async function execute(command: string, env: NodeJS.ProcessEnv = {}): Promise<{ status: number; tail: string }> {
    const shell = startShell(command, {
      cwd: process.cwd(),
      env: { ...options.env, ...env },
      signal,
      echo: process.stderr,
    })
    const timer = setTimeout(shell.close, options.timeoutMs)
    const status = await shell.exited.finally(() => clearTimeout(timer))
    signal.throwIfAborted()
    return { status, tail: shell.tail() }
  }
  async function build(): Promise<string | undefined> {
    const built = options.build === undefined ? undefined : await execute(options.build)
    return built?.status ? `${options.build} ended with status ${built.status}\n${built.tail}` : undefined
  }

  // The stash commit holds uncommitted work, and touches neither the work tree nor the stash list.
  const author = ['-c', 'user.name=understudy', '-c', 'user.email=understudy@localhost']
  const stash = git(suite.folder, [...author, 'stash', 'create'])?.trim()
  let broken = await build()
  let checks = await options.check()
  const unproven = checks.find(({ outcome }) => outcome === 'unproven')
  if (unproven || checks.every(({ outcome }) => outcome === 'skipped')) {
    throw new UsageError(
      `No change to the candidate can make this suite pass. ${unproven ? `${unproven.name}: ${unproven.why}` : 'Every scenario is skipped.'}`,
    )
  }
  save('before.json', {
    at: new Date().toISOString(),
    commit: commitOf(suite.folder, 'HEAD'),
    uncommitted: stash || undefined,
    ...checkData(checks),
  })

  const states = new Set<string>()
  for (let rounds = 0; ; rounds++) {
    const end = (outcome: Repaired['outcome'], tampering: string[] = []): Repaired => {
      save('outcome.json', { outcome, rounds, tampering, ...checkData(checks) })
      return { outcome, rounds, tampering, checks }
    }
    const tampering = tamperingSince(initial, options.read)
    if (tampering.length > 0) return end('tampered', tampering)
    if (broken === undefined && exitStatusOfChecks(checks) === 0) return end('passed')
    const state = stateOf(checks, broken)
    if (states.has(state)) return end('stalled')
    states.add(state)
    if (rounds === options.rounds) return end('limit reached')

    const tasks = join(folder, `tasks-${rounds + 1}.md`)
    writeFileSync(tasks, tasksText(checks, suite.folder, broken))
    say(
      `Round ${rounds + 1}: ${counted(causesOf(resultsOf(checks)).length, 'cause')}${broken ? ' and a failing build' : ''}, in ${tasks}`,
    )
    const { status } = await execute(options.command, { UNDERSTUDY_TASKS: tasks, UNDERSTUDY_ROUND: String(rounds + 1) })
    if (status !== 0) say(`The command ended with status ${status}.`)
    if (tamperingSince(initial, options.read).length > 0) continue
    broken = await build()
    if (broken === undefined) checks = await options.check()
  }
}

/** What is wrong, without the values and times that differ from run to run. */
function stateOf(checks: Checked[], broken: string | undefined): string {
  const faults = checks.map(({ outcome, run, steps }) => [
    outcome,
    run?.failure?.step,
    steps.map(({ differences }) => differences.map(({ kind, place }) => `${kind} ${place}`).sort()),
  ])
  return digestOf([faults, broken?.replace(/[\d.]+/g, '')])
}
