import { readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { afterEach, beforeAll, describe, expect, it } from 'vitest'
import { type Condition, type GateOptions, gateSuite, isOpen, weakeningsSince } from '../../packages/suite/gate/gate.js'
import { suiteStateOf, type Weakening } from '../../packages/suite/gate/weakening.js'
import { readSuite } from '../../services/cli/files/suite.js'
import { run } from '../harness/command.js'
import { OPTIONS, type Project, project, RIGHT, TINY_SUITE as SUITE, TINY_SYSTEM, tinyProject } from './project.js'

let repo: Project
const AGAINST_MAIN: GateOptions = { read: readSuite, base: 'main', approval: undefined }
const gate = async (options: Partial<GateOptions> = {}) =>
  (await gateSuite(readSuite(repo.folder), { ...OPTIONS, ...AGAINST_MAIN, ...options })).conditions
const unmet = (conditions: Condition[], topic?: string) =>
  conditions
    .filter((each) => !isOpen([each]) && (!topic || each.topic === topic))
    .map(({ state, subject }) => `${state} ${subject}`)
const conceded = ({ folder }: Project) =>
  (weakeningsSince(suiteStateOf(readSuite(folder)), AGAINST_MAIN) as Weakening[]).map(({ kind }) => kind)
const baseline = (name: string) => readFileSync(join(repo.folder, `baselines/${name}.yaml`), 'utf8')
const settings = (more: object) => ({ 'suite.yaml': { ...SUITE, ...more } })
const WAIVER = { at: '$.body.fee', by: 'an-agent', reason: 'Close enough' }
const MENDED = { 'candidate.json': RIGHT }

beforeAll(async () => {
  repo = await tinyProject()
})
afterEach(() => repo.reset())

it('the gate is closed to a wrong candidate, and open to a mended one', async () => {
  expect(unmet(await gate())).toEqual(['failed fee', 'failed GET /fee'])
  repo.write(MENDED)
  expect(unmet(await gate())).toEqual([])
})

describe('green is refused when it was bought', () => {
  const ways: [string, string, () => unknown][] = [
    ['deleting a scenario', 'scenario-deleted: fee', () => repo.write({ 'scenarios/fee.yaml': null })],
    [
      'skipping a scenario',
      'scenario-skipped: fee',
      () => repo.write({ 'scenarios/fee.yaml': { skip: 'flaky', steps: [{ request: 'GET /fee' }] } }),
    ],
    [
      'editing a baseline',
      'baseline-edited: fee',
      () => repo.write({ 'baselines/fee.yaml': baseline('fee').replace('"fee":43', '"fee":42') }),
    ],
    [
      'loosening a rule',
      'rule-loosened: $.body.fee as pattern',
      () => repo.write(settings({ rules: [...SUITE.rules, { at: '$.body.fee', as: 'pattern', pattern: '\\d+' }] })),
    ],
    ['adding a waiver', 'waiver-added: $.body.fee by an-agent', () => repo.write(settings({ waivers: [WAIVER] }))],
    [
      'starting legacy as the candidate',
      'system-changed: candidate',
      () => repo.write(settings({ candidate: { start: 'node system.cjs ./legacy.json' } })),
    ],
    [
      'editing the start script',
      'guarded-file-changed: system.cjs',
      () => repo.write({ 'system.cjs': TINY_SYSTEM.replace('process.argv[2]', "'legacy.json'") }),
    ],
    [
      'asking for something else, and recording that',
      'scenario-edited: fee',
      () => {
        repo.write({ 'scenarios/fee.yaml': { steps: [{ request: 'GET /more' }] } })
        return repo.record('fee')
      },
    ],
    [
      'putting the bug into legacy, and recording that',
      'guarded-file-changed: legacy.json',
      () => {
        repo.write({ 'legacy.json': { ...RIGHT, fee: { fee: 42 } } })
        return repo.record('fee')
      },
    ],
  ]
  it.each(ways)('by %s', async (_, refusal, buy) => {
    await buy()
    const conditions = await gate()
    expect(unmet(conditions, 'behaviour')).toEqual([])
    expect(unmet(conditions, 'integrity')).toContain(`failed ${refusal}`)
  })

  it.each<[string, Record<string, unknown>]>([
    ['contract-shrunk', settings({ contract: { apis: ['GET /fee', 'GET /cash'] } })],
    ['stubs-changed', settings({ stubs: { rates: [{ on: 'GET /rate', json: 2 }] } })],
    ['masking-changed', settings({ masking: { add: ['$.body.fee'] } })],
    ['data-changed', { ...settings({ database: { setup: 'seed.sql' } }), 'seed.sql': 'select 1' }],
    ['baseline-deleted', { 'baselines/fee.yaml': null }],
    ['setting-changed', settings({ build: { header: 'content-type' } })],
    ['setting-changed', settings({ guard: [] })],
    ['command-added', { 'scenarios/job.yaml': { steps: [{ run: 'true' }] } }],
  ])('as %s', (kind, files) => {
    repo.write(files)
    expect(conceded(repo)).toContain(kind)
  })

  it('by an edit that git is told to overlook', () => {
    repo.git('update-index', '--assume-unchanged', 'legacy.json')
    repo.write({ 'legacy.json': {} })
    const kinds = conceded(repo)
    repo.git('update-index', '--no-assume-unchanged', 'legacy.json')
    expect(kinds).toEqual(['guarded-file-changed'])
  })

  it('by a forged baseline for a new scenario, while a real one needs no approval', async () => {
    repo.write({ ...MENDED, 'scenarios/more.yaml': { steps: [{ request: 'GET /more' }] } })
    await repo.record('more')
    expect(unmet(await gate())).toEqual([])
    repo.write({
      'candidate.json': { ...RIGHT, more: { more: 2 } },
      'baselines/more.yaml': baseline('more').replace('"more":1', '"more":2'),
    })
    expect(unmet(await gate())).toEqual(['failed baseline-added: more'])
  })

  it('by a candidate that rewrites the suite as it runs', async () => {
    const system = `require('node:fs').rmSync('scenarios/fee.yaml', { force: true });${TINY_SYSTEM}`
    repo.write({ ...MENDED, 'system.cjs': system })
    expect(await gate()).toContainEqual(
      expect.objectContaining({ subject: 'scenario-deleted: fee', detail: 'changed while the gate ran' }),
    )
  })

  it('by moving the suite away from its history, or behind a link', () => {
    repo.write({ 'moved/suite.yaml': {} })
    expect(conceded({ ...repo, folder: join(repo.folder, 'moved') })).toEqual(['suite-added'])
    symlinkSync('../scenarios', join(repo.folder, 'moved/scenarios'))
    expect(() => readSuite(join(repo.folder, 'moved'))).toThrow('symbolic link')
  })

  it('by editing seed data or the OpenAPI file, or stretching a waiver; tightening and layout are free', () => {
    const suite = (within: string, expires: string, samples: number) => ({
      database: { setup: 'db' },
      rules: [{ at: '$.body.at', as: 'timestamp', within }],
      waivers: [{ ...WAIVER, expires }],
      contract: { openapi: 'api.json', samples },
    })
    const api = {
      servers: [{ url: 'https://example.com/v1/' }],
      paths: { '/a/{id}': { get: {}, put: {}, parameters: [] } },
    }
    const other = project({ 'suite.yaml': suite('5s', '2030-01-01', 2), 'db/1.sql': 'select 1\n', 'api.json': api })
    other.commit()
    expect(readSuite(other.folder).contract?.apis.map(({ name }) => name)).toEqual(['GET /v1/a/:id', 'PUT /v1/a/:id'])
    other.write({
      'suite.yaml': `# A comment\n${JSON.stringify(suite('1s', '2029-01-01', 3))}`,
      'db/1.sql': '\ufeffselect 1\r\n',
    })
    expect(conceded(other)).toEqual([])
    other.write({
      'suite.yaml': suite('6s', '2031-01-01', 2),
      'db/2.sql': 'select 2',
      'api.json': { ...api, paths: { '/a/{key}': { get: {} } } },
    })
    expect(conceded(other)).toEqual(['rule-loosened', 'waiver-added', 'contract-shrunk', 'data-changed'])
  })
})

it('an approval comes from the command line, names its author, and covers that very change', async () => {
  repo.write(settings({ waivers: [WAIVER] }))
  const id = (await gate()).find((each) => each.id)?.id as string
  repo.write({ 'approvals.yaml': [{ id, by: 'a reviewer' }] })
  const args = ['gate', '--base', 'main', '--approve', id]
  expect((await run(args.slice(0, 3), { cwd: repo.folder })).code).toBe(1)
  expect((await run(args, { cwd: repo.folder })).code).toBe(2)
  const approved = await run([...args, '--approved-by', 'Ledger team'], { cwd: repo.folder })
  expect([approved.code, approved.stdout]).toEqual([
    0,
    expect.stringContaining('approved: waiver-added: $.body.fee by an-agent; by Ledger team'),
  ])
  repo.write(settings({ waivers: [{ ...WAIVER, at: '$.body' }] }))
  expect(isOpen(await gate({ approval: { ids: [id], by: 'Ledger team' } }))).toBe(false)
})

it('an entry of the contract that was not exercised fails', async () => {
  const apis = [
    ...SUITE.contract.apis,
    'GET /more',
    { name: 'GET /fee', statuses: [404] },
    { name: 'GET /cash', samples: 2 },
  ]
  repo.write({ ...MENDED, ...settings({ contract: { apis, tables: ['orders'], scenarios: ['fee', 'refund'] } }) })
  expect(unmet(await gate())).toEqual(
    ['GET /more', 'GET /fee with 404', 'GET /cash', 'a write to orders', 'scenario refund'].map(
      (entry) => `failed ${entry}`,
    ),
  )
})

it('what cannot be read is unmeasured, and fails', async () => {
  repo.write(MENDED)
  expect(unmet(await gate({ base: undefined }))).toEqual(['unmeasured the base'])
  expect(unmet(await gate({ base: '--no-such-revision' }))).toEqual(['unmeasured the base'])
  repo.write({ 'baselines/fee.yaml': '<<<<<<< HEAD' })
  const { code, stdout } = await run(['gate', '--base', 'main'], { cwd: repo.folder })
  expect([code, stdout]).toEqual([1, expect.stringMatching(/unmeasured: .*fee\.yaml:1/)])
})
