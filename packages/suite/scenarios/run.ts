import { randomBytes } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Api } from '../../apis/directory.js'
import { TooLarge } from '../../body/limits.js'
import { CLOCK_VARIABLES } from '../../clock/protocol.js'
import { buildHeaderOf } from '../../judge/policy.js'
import { durationMs } from '../../model/settings/duration.js'
import { headerValue, withoutHeaders } from '../../model/traffic/headers.js'
import type { Difference } from '../../model/verdicts/difference.js'
import { type KeptRequest, MASK_EDITION } from '../../model/verdicts/example.js'
import type { TableFacts } from '../../model/writes/row-change.js'
import { entryOf } from '../../runtime/maps.js'
import { UsageError } from '../../runtime/usage-error.js'
import { type ActionResult, act, keepFrom, type StepContext, unmetBy } from './actions.js'
import type { KeptStep } from './baseline.js'
import { watchDatabase } from './database.js'
import type { Environment } from './environment.js'
import { RunFailure } from './failure.js'
import type { Moment, Scenario } from './scenario.js'
import { dateOf, scheduleOf } from './schedule.js'
import { inheritedEnvironment } from './shell.js'
import { createStepMasker, OWN_HOST } from './step-masker.js'
import { startStubs } from './stubs.js'
import type { Side } from './suite.js'
import { freeOrigin, startSystem } from './system.js'
import { partsOf } from './template.js'
import type { Variables } from './variables.js'

export const START_UP = '(start-up)'
export const AFTERWARDS = '(afterwards)'
/** How long to wait, after the last step, for a system's background writes and calls. */
const SETTLE_MS = 100
const CLOCK_TTL_S = 86_400

export interface ExecutedStep {
  kept: KeptStep
  /** For a step that is no request, its kind stands in for an API. */
  api: Api
  /** Masked. */
  request?: KeptRequest
  /** The expectations that failed, masked, with the expected value as legacy's. Absent if the step has none. */
  unmet?: Difference[]
}

/** One scenario on one system. It holds no real value. */
export interface Run {
  id: string
  at: string
  /** From the build header; empty if the system sends none. */
  build: string
  /** Of the masking defaults. */
  maskEdition: number
  steps: ExecutedStep[]
  tables: TableFacts[]
  /** Why the run ended before its last step, unless that was an unmet expectation. */
  failure?: { step: string; message: string }
}

async function closeAll([first, ...rest]: { close(): unknown }[]): Promise<void> {
  try {
    await first?.close()
  } finally {
    if (rest.length > 0) await closeAll(rest)
  }
}

/** Runs a scenario on a system and a database clone of its own. */
export async function runScenario(
  environment: Environment,
  scenario: Scenario,
  side: Side,
  maskEdition = MASK_EDITION,
): Promise<Run> {
  const { suite, directory, clocks, signal } = environment
  const { settings } = suite
  const own = settings[side]
  if (!own) throw new UsageError(`suite.yaml needs "${side}: { start: COMMAND }" for this.`)
  const schedule = scheduleOf(scenario)
  const timeoutMs = durationMs(settings.timeout)
  const run: Run = {
    id: `run-${randomBytes(6).toString('hex')}`,
    at: new Date().toISOString(),
    build: '',
    maskEdition,
    steps: [],
    tables: [],
  }
  const clockKey = `understudy:clock:${run.id}`
  const buildHeader = buildHeaderOf(directory.global)
  const secrets = settings.secrets.map((name): [string, string] => [name, process.env[name] as string])
  const variables: Variables = new Map(secrets)
  const tables = new Map<string, TableFacts>()
  const opened: { close(): unknown }[] = []
  const open = <T extends { close(): unknown }>(resource: T): T => {
    opened.unshift(resource)
    return resource
  }
  const kinds = new Map<string, Api>()
  const kindOf = (name: string): Api =>
    entryOf(kinds, name, () => ({ ...directory.named('TRACE /understudy/step'), id: name, name }))

  async function setClock(clock: Moment | undefined): Promise<void> {
    const now = clock && new Date(clock.ms).toISOString()
    if (!now || now === variables.get('now')) return
    variables.set('now', now).set('today', dateOf(clock))
    await clocks?.set(clockKey, now, 'EX', CLOCK_TTL_S)
  }

  const stubs = open(await startStubs(settings.stubs))
  const origin = await freeOrigin()
  const masker = createStepMasker(directory, { key: environment.maskKey, edition: maskEdition }, [
    // The name must not pass for the value, so a system that sends the name gets another.
    ...secrets.map(([name]): [string, string] => [`env-${name}`, `env-itself-${name}`]),
    ...secrets.flatMap(([name, value]) =>
      [value, JSON.stringify(value).slice(1, -1), encodeURIComponent(value)].map((spelling): [string, string] => [
        spelling,
        `env-${name}`,
      ]),
    ),
    [origin.host, OWN_HOST],
    [`localhost:${origin.port}`, OWN_HOST],
    [stubs.host, 'stubs.invalid'],
  ])
  let label = START_UP
  try {
    const clone = environment.template && open(await environment.template.clone())
    const database = clone && open(await watchDatabase(clone.url, timeoutMs))
    if (clocks) open({ close: () => clocks.del(clockKey) })
    await setClock(schedule[0]?.clock)
    const given: NodeJS.ProcessEnv = {
      ...inheritedEnvironment(),
      ...stubs.env,
      TZ: 'UTC',
      PORT: origin.port,
      SYSTEM_URL: origin.origin,
      // Set even when there is no clone, so that no system falls back on a real database.
      DATABASE_URL: clone?.url ?? '',
      ...(clone && partsOf(clone.url)),
      [CLOCK_VARIABLES.simulated]: 'simulated',
      [CLOCK_VARIABLES.started]: variables.get('now') as string | undefined,
      ...(clocks && { [CLOCK_VARIABLES.redis]: environment.redis, [CLOCK_VARIABLES.key]: clockKey }),
    }
    const added = Object.entries(own.env).map(([name, value]) => [
      name,
      value.replace(/\$\{(\w+)\}/g, (whole, other) => given[other] ?? whole),
    ])
    const shell = { cwd: suite.folder, env: { ...given, ...Object.fromEntries(added) }, signal }

    async function observe(
      api: Api,
      from: number,
      { request, response }: Partial<ActionResult> = {},
    ): Promise<ExecutedStep> {
      const ms = Date.now() - from
      const seen = (await database?.drain()) ?? { changes: [], tables: [] }
      for (const table of seen.tables) tables.set(table.name, table)
      run.build ||= masker.text(headerValue(response?.headers ?? [], buildHeader)?.slice(0, 100) ?? '')
      const answer = response && {
        ...response,
        headers: withoutHeaders(response.headers, (name) => name === buildHeader),
      }
      const effects = masker.step(api, { ...seen, request, response: answer, calls: stubs.drain() })
      const executed = {
        kept: { step: label, from: new Date(from).toISOString(), ms, ...effects },
        api,
        request: request && masker.request(api, request),
      }
      run.steps.push(executed)
      return executed
    }

    const started = Date.now()
    const system = open(await startSystem(own, origin, timeoutMs, shell))
    await database?.coverNewTables()
    await observe(kindOf(START_UP), started)
    const context: StepContext = { side, system, database, shell, timeoutMs, variables, cookies: new Map() }
    for (const { action, clock, ...planned } of schedule) {
      signal.throwIfAborted()
      label = planned.label
      await setClock(clock)
      const from = Date.now()
      const done = await act(action, context)
      if (action.wait) await sleep(durationMs(action.wait), undefined, { signal })
      const api = done.request ? directory.settle(done.request, 200) : kindOf('run' in action ? '(shell)' : '(sql)')
      const executed = await observe(api, from, done)
      if (!action.expect && !action.keep) continue
      const result = done.result()
      executed.unmet =
        action.expect && unmetBy(result, action, variables).map((each) => masker.unmet(api, each, result, done.request))
      // What follows would only repeat the fault.
      if (executed.unmet?.length) return run
      keepFrom(result, action, variables)
    }
    label = AFTERWARDS
    const from = Date.now()
    await sleep(SETTLE_MS)
    await observe(kindOf(AFTERWARDS), from)
    await database?.assertCovered()
  } catch (error) {
    signal.throwIfAborted()
    if (!(error instanceof RunFailure || error instanceof TooLarge)) throw error
    run.failure = {
      step: label,
      message:
        error instanceof TooLarge ? 'An answer is past a limit of size or depth' : masker.text(error.message.trim()),
    }
  } finally {
    run.tables = [...tables.values()].sort((a, b) => (a.name < b.name ? -1 : 1))
    await closeAll(opened)
  }
  return run
}
