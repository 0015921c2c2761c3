import { execFileSync } from 'node:child_process'
import { mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { stringify } from 'yaml'
import { checkScenarios } from '../../packages/suite/scenarios/check.js'
import { type EnvironmentOptions, inEnvironment } from '../../packages/suite/scenarios/environment.js'
import { recordScenarios } from '../../packages/suite/scenarios/record.js'
import { readSuite } from '../../services/cli/files/suite.js'
import { scratchFolder } from '../harness/command.js'

export const OPTIONS: EnvironmentOptions = {
  postgres: undefined,
  redis: undefined,
  parallel: 2,
  signal: new AbortController().signal,
}

/** A system with no database. It answers `/NAME` with that member of the JSON file that it is started with. */
export const TINY_SYSTEM = `
const answers = JSON.parse(require('node:fs').readFileSync(process.argv[2]))
require('node:http').createServer((request, response) => {
  const answer = answers[request.url.slice(1)]
  response.writeHead(answer ? 200 : 404, { 'content-type': 'application/json' })
  response.end(JSON.stringify(answer === 'random' ? { n: Math.random() } : { ...answer, requestId: crypto.randomUUID() }))
}).listen(process.env.PORT)`

/** A git repository whose root is a suite. A file is given as text, as data for YAML or JSON, or as null to remove it. */
export function project(files: Record<string, unknown>, options: Partial<EnvironmentOptions> = {}) {
  const folder = scratchFolder()
  const all = { ...OPTIONS, ...options }
  const git = (...args: string[]) =>
    execFileSync(
      'git',
      ['-c', 'user.name=test', '-c', 'user.email=test@localhost', '-c', 'commit.gpgsign=false', ...args],
      { cwd: folder, encoding: 'utf8' },
    ).trim()
  function write(changes: Record<string, unknown>) {
    for (const [name, content] of Object.entries(changes)) {
      const path = join(folder, name)
      mkdirSync(dirname(path), { recursive: true })
      if (content === null) rmSync(path)
      else
        writeFileSync(
          path,
          typeof content === 'string' ? content : name.endsWith('.json') ? JSON.stringify(content) : stringify(content),
        )
    }
  }
  write(files)
  git('init', '-q', '-b', 'main')
  return {
    folder,
    git,
    write,
    commit() {
      git('add', '-A')
      git('commit', '-q', '--allow-empty', '-m', 'A change')
      return git('rev-parse', 'HEAD')
    },
    reset() {
      git('reset', '-q', '--hard')
      git('clean', '-fdq')
    },
    record(...names: string[]) {
      const suite = readSuite(folder)
      const chosen = suite.scenarios.filter(({ name }) => names.length === 0 || names.includes(name))
      return inEnvironment(suite, all, (first) =>
        inEnvironment(suite, all, (second) => recordScenarios([first, second], chosen, undefined)),
      )
    },
    check(...names: string[]) {
      const suite = readSuite(folder)
      const chosen = suite.scenarios.filter(({ name }) => names.length === 0 || names.includes(name))
      return inEnvironment(suite, all, (environment) => checkScenarios(environment, chosen))
    },
  }
}
export type Project = ReturnType<typeof project>

export const TINY_SUITE = {
  legacy: { start: 'node system.cjs legacy.json', sources: ['legacy.json'] },
  candidate: { start: 'node system.cjs candidate.json' },
  guard: ['system.cjs'],
  rules: [{ at: '$.body.requestId', as: 'uuid' }],
  contract: { apis: ['GET /fee', { name: 'GET /cash', statuses: [200] }] },
}
export const RIGHT = { fee: { fee: 43 }, cash: { cash: 7 }, more: { more: 1 } }

/** Recorded and committed, with a candidate that has its fee wrong. */
export async function tinyProject(suite: object = TINY_SUITE) {
  const made = project({
    'suite.yaml': suite,
    'system.cjs': TINY_SYSTEM,
    'legacy.json': RIGHT,
    'candidate.json': { ...RIGHT, fee: { fee: 42 } },
    'scenarios/fee.yaml': { steps: [{ request: 'GET /fee' }] },
    'scenarios/cash.yaml': { steps: [{ request: 'GET /cash' }] },
  })
  await made.record()
  made.commit()
  return made
}
