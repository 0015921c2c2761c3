import { join } from 'node:path'
import { expect, it } from 'vitest'
import { ROOT, run } from '../harness/command.js'
import { describeWith } from '../servers/describe-with.js'
import { freshDatabase } from '../servers/index.js'
import { project } from './project.js'

describeWith(['postgres'], "the demo ledger's suite", () => {
  it('is recorded, fails its check, is repaired, and passes the gate', { timeout: 180_000 }, async () => {
    const repo = project({})
    const cwd = join(repo.folder, 'ledger')
    const env = { UNDERSTUDY_SECRET: undefined, UNDERSTUDY_POSTGRES: await freshDatabase() }
    const understudy = (...args: string[]) => run(args, { cwd, env })
    await run(['example', cwd])
    expect(await understudy('record')).toMatchObject({ code: 0 })
    repo.commit()

    const { code, stdout } = await understudy('check', '--json')
    const causes = JSON.parse(stdout).causes.map(
      ({ title }: { title: string }) => /cash|entries|exchangeRef|fee|reserved/.exec(title)?.[0],
    )
    expect([code, causes[0], causes.sort()]).toEqual([1, 'fee', ['cash', 'entries', 'exchangeRef', 'fee', 'reserved']])
    expect((await understudy('repair', '--run', 'node fixer.js')).stdout).toContain(
      'Repair ended: passed, after 1 round',
    )
    expect(await understudy('gate', '--base', 'main')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Coverage: 19 of 19 met'),
    })
  })
})

it('ten years of a loan on the embedded database show a leap-year bug in the ninth', { timeout: 240_000 }, async () => {
  const args = ['check', '--suite', join(ROOT, 'test/suite/loan'), '--archive', project({}).folder]
  const { code, stdout } = await run(args, { env: { LEAP_YEAR_BUG: 'planted' } })
  expect(code).toBe(1)
  expect(stdout).toContain('each day of the month earned its share of the year on 2032-01-31')
  expect(stdout).toContain('{"day":"2032-01-01","amount":18835,"due":18784}')
})
