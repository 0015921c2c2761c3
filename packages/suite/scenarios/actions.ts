import { contentOf } from '../../body/content.js'
import { parseJson } from '../../body/formats/json.js'
import { jsonOf, typeOf, type Value } from '../../body/value.js'
import { CLOCK_HEADER, CLOCK_VARIABLES } from '../../clock/protocol.js'
import { createValueComparator } from '../../compare/comparator.js'
import { parseCookie } from '../../compare/cookie.js'
import { headerMap } from '../../compare/headers.js'
import { stepText } from '../../model/paths/path.js'
import type { CapturedRequest, Observation } from '../../model/traffic/exchange.js'
import { headerValue, headerValues } from '../../model/traffic/headers.js'
import type { Difference } from '../../model/verdicts/difference.js'
import type { WatchedDatabase } from './database.js'
import { RunFailure } from './failure.js'
import type { Action, RequestStep, RunStep, SqlStep } from './scenario.js'
import { type ShellOptions, startShell } from './shell.js'
import type { Side } from './suite.js'
import type { System } from './system.js'
import { filledData, filledRequest, filledSql, textOf, type Variables, valueAt } from './variables.js'

const NO_ANSWER = {
  unreachable: 'The connection to the system failed or broke',
  timeout: 'The system gave no whole answer within the timeout',
  'too-large': 'The answer is larger than the limit of 32 MiB',
}
const exactly = createValueComparator({ rules: [], waivers: [] })

/** What the steps of one run act on. */
export interface StepContext {
  side: Side
  system: System
  database: WatchedDatabase | undefined
  shell: ShellOptions
  timeoutMs: number
  variables: Variables
  cookies: Map<string, string>
}

export interface ActionResult {
  request?: CapturedRequest
  response?: Observation
  /** The value that the paths of `keep` and `expect` refer to. */
  result(): Value
}

/** Performs one step: a request, a shell command or a query. */
export function act(action: Action, context: StepContext): Promise<ActionResult> {
  return 'request' in action
    ? send(action, context)
    : 'run' in action
      ? execute(action, context)
      : select(action, context)
}

async function send(step: RequestStep, { system, variables, cookies }: StepContext): Promise<ActionResult> {
  const request = filledRequest(step, variables)
  const headers = [...request.headers]
  const now = variables.get('now')
  if (now) headers.push(CLOCK_HEADER, textOf(now))
  if (cookies.size > 0 && headerValue(headers, 'cookie') === undefined)
    headers.push('cookie', Array.from(cookies, (pair) => pair.join('=')).join('; '))
  const response = await system.ask({ ...request, path: request.url, headers })
  if (typeof response === 'string') throw new RunFailure(`${NO_ANSWER[response]}\n${system.tail()}`)
  for (const line of headerValues(response.headers, 'set-cookie')) {
    const { name, value, lifetime } = parseCookie(line, Date.now())
    if (lifetime === 'deleted') cookies.delete(name)
    else cookies.set(name, value)
  }
  function result(): Value {
    const { status, headers: sent } = response as Observation
    const content = contentOf(response as Observation)
    return {
      status,
      headers: Object.fromEntries(headerMap(sent)),
      body: content.structure() ?? content.bytes.toString(),
    }
  }
  return { request, response, result }
}

/** The command is run as it is written. Kept values reach it as variables of the same names. */
async function execute(
  { run, output, expect }: RunStep,
  { side, shell, variables, timeoutMs }: StepContext,
): Promise<ActionResult> {
  const env = { ...shell.env }
  for (const [name, value] of variables) {
    env[name] = textOf(value)
    if (env[name].includes('\0')) throw new RunFailure(`The value of ${name} holds a NUL, which no variable can`)
  }
  env[CLOCK_VARIABLES.started] = variables.get('now') as string | undefined
  const job = startShell(typeof run === 'string' ? run : run[side], { ...shell, env })
  let late = false
  const timer = setTimeout(() => {
    late = true
    void job.close()
  }, timeoutMs)
  const status = await job.exited
  clearTimeout(timer)
  if (late) throw new RunFailure(`The command did not end within the timeout\n${job.tail()}`)
  if (status !== 0 && expect?.['$.status'] === undefined)
    throw new RunFailure(`The command ended with status ${status}\n${job.tail()}`)
  function printed(): Buffer {
    const stdout = job.stdout()
    if (!stdout) throw new RunFailure('The command printed more than the limit of 4 MiB')
    return stdout
  }
  const json = (): Value | undefined => parseJson(printed().toString())
  const headers = output ? ['content-type', typeof json() === 'object' ? 'application/json' : 'text/plain'] : []
  return {
    response: { status, headers, body: output ? printed() : Buffer.alloc(0) },
    result: () => ({ status, body: json() ?? printed().toString().trimEnd() }),
  }
}

async function select({ sql }: SqlStep, { database, variables }: StepContext): Promise<ActionResult> {
  if (!database) throw new RunFailure('A sql step needs "database" in suite.yaml')
  const rows = await database.select(...filledSql(sql, variables))
  return { result: () => ({ rows }) }
}

/** How a result departs from what its step expects. No rule or waiver applies. */
export function unmetBy(result: Value, { expect }: Action, variables: Variables): Difference[] {
  const isRows = Array.isArray(expect)
  const wanted = isRows
    ? expect.flatMap((row, i) =>
        Object.entries(row).map(([column, value]) => [`$.rows[${i}]${stepText(column)}`, value] as const),
      )
    : Object.entries(expect ?? {})
  const differences = wanted.flatMap(([at, template]) => {
    const expected = filledData(template, variables)
    const actual = valueAt(result, at)
    // A number too long for YAML is written in quotes.
    const isQuoted =
      typeof expected === 'string' && expected.length > 15 && actual !== undefined && typeOf(actual) === 'number'
    return exactly(isQuoted ? (parseJson(expected) ?? expected) : expected, actual, at, { at: 0 }).differences
  })
  const extra = isRows ? valueAt(result, `$.rows[${expect.length}]`) : undefined
  if (extra)
    differences.push({ kind: 'extra', at: `$.rows[${expect?.length}]`, place: '$.rows[*]', candidate: jsonOf(extra) })
  return differences
}

/** Sets the variables that a step's `keep` names, from its result. */
export function keepFrom(result: Value, { keep = {} }: Action, variables: Variables): void {
  for (const [name, path] of Object.entries(keep)) {
    const value = valueAt(result, path)
    if (value === undefined) throw new RunFailure(`There is nothing at ${path} to keep as ${name}`)
    variables.set(name, value)
  }
}
