import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterEach, beforeAll, expect, it } from 'vitest'
import { run } from '../harness/command.js'
import { type Project, RIGHT, tinyProject } from './project.js'

let repo: Project
beforeAll(async () => {
  repo = await tinyProject()
})
afterEach(() => repo.reset())

async function repair(command: string, ...flags: string[]) {
  const { code, stdout } = await run(['repair', '--json', '--run', command, ...flags], { cwd: repo.folder })
  return { code, ...JSON.parse(stdout) }
}

it('a repair gets tasks with expected, actual and a reproduction, and the state before it is recorded', async () => {
  const { record, ...ending } = await repair(
    'grep -q "expected: 43" "$UNDERSTUDY_TASKS" && cp legacy.json candidate.json',
  )
  expect(ending).toMatchObject({ code: 0, outcome: 'passed', rounds: 1 })
  expect(readFileSync(join(record, 'tasks-1.md'), 'utf8')).toMatch(
    /actual: +42\n\nReproduce:\n\n +understudy check --suite \. fee/,
  )
  expect(JSON.parse(readFileSync(join(record, 'before.json'), 'utf8'))).toMatchObject({
    commit: repo.git('rev-parse', 'HEAD'),
    counts: { mismatch: 1 },
  })
})

it('a round that changes nothing stalls it', async () => {
  expect(await repair('true')).toMatchObject({ code: 1, outcome: 'stalled', rounds: 1 })
})

it('rounds that only move the fault reach the limit', async () => {
  repo.write({ 'next.json': { ...RIGHT, cash: { cash: 0 } } })
  expect(await repair('cp next.json candidate.json', '--rounds', '1')).toMatchObject({
    code: 1,
    outcome: 'limit reached',
  })
})

it('a right candidate whose tests fail has not passed', async () => {
  const { record, ...ending } = await repair('cp legacy.json candidate.json', '--build', 'echo "a test fails"; false')
  expect(ending).toMatchObject({ code: 1, outcome: 'stalled' })
  expect(readFileSync(join(record, 'tasks-1.md'), 'utf8')).toMatch(
    /## 1\. The build or the tests fail[^#]*a test fails/,
  )
})

it('a command that edits the suite has tampered, even if it also mends the candidate and commits', async () => {
  const command =
    'cp legacy.json candidate.json; git rm -q scenarios/fee.yaml; git -c user.name=a -c user.email=a@localhost commit -qam x'
  expect(await repair(command)).toMatchObject({ code: 1, outcome: 'tampered', tampering: ['scenario-deleted: fee'] })
})
