import { readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { run } from '../harness/command.js'
import { project, TINY_SYSTEM } from './project.js'

it('history classes each case, and names the commit at which it first changed', { timeout: 180_000 }, async () => {
  const step = (name: string, more = {}) => ({ name, request: `GET /${name}`, expect: { '$.status': 200 }, ...more })
  const answers = { same: { n: 1 }, fee: { n: 1 }, dice: 'random', old: { n: 1 }, new: { n: 2 } }
  const repo = project({
    'suite.yaml': {
      candidate: { start: 'node system.cjs answers.json', sources: ['answers.json'] },
      rules: [{ at: '$.body.requestId', as: 'uuid' }],
    },
    'system.cjs': TINY_SYSTEM,
    'answers.json': answers,
    'scenarios/a.yaml': { steps: [step('same'), step('fee'), step('dice')] },
    'scenarios/b.yaml': { steps: [step('old')] },
  })
  const understudy = (...args: string[]) => run(args, { cwd: repo.folder })
  async function checked(files: Record<string, unknown>) {
    repo.write(files)
    const commit = repo.commit()
    expect((await understudy('check')).code).toBe(0)
    return commit
  }
  async function between(from: string, to: string) {
    const { changes, counts } = JSON.parse((await understudy('history', from, to, '--json')).stdout)
    return {
      preserved: counts.preserved,
      changes: changes.map((each: Record<string, string>) => [each.step, each.class, each.firstChanged]),
    }
  }
  const first = await checked({})
  const second = await checked({ 'README.md': 'Not code' })
  const third = await checked({ 'answers.json': { ...answers, fee: { n: 2 } } })
  const last = await checked({ 'scenarios/b.yaml': { steps: [step('old', { request: 'GET /new' }), step('new')] } })

  expect(await between(first, second)).toEqual({ preserved: 9, changes: [['dice', 'unstable', second]] })
  expect((await between(first, last)).changes).toEqual([
    ['fee', 'drifted', third],
    ['dice', 'drifted', second],
    ['old', 'co-evolved', last],
    ['new', 'added', undefined],
  ])

  // A second check of one scenario shows that it wavers, and leaves the other scenario's cases as they were.
  await understudy('check', 'a')
  expect((await between(third, last)).changes.map(String)).toEqual([
    `dice,unstable,${last}`,
    `old,co-evolved,${last}`,
    'new,added,',
  ])

  const archive = join(repo.folder, '.understudy/history')
  expect([readdirSync(archive).length, repo.git('status', '--short')]).toEqual([5, ''])
  writeFileSync(join(archive, readdirSync(archive).find((name) => name.startsWith(first)) as string), 'cut short')
  expect(await understudy('history', first)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('cannot be read'),
  })
})
