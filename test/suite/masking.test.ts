// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the placeholders of scenarios
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { renderText } from '../../packages/report/formats/text.js'
import { FULL } from '../../packages/report/runs/views.js'
import { checkDocument } from '../../packages/suite/scenarios/evidence.js'
import { ROOT } from '../harness/command.js'
import { describeWith } from '../servers/describe-with.js'
import { freshDatabase } from '../servers/index.js'
import { project } from './project.js'

const start = `node ${JSON.stringify(join(ROOT, 'test/suite/accounts.mjs'))}`
const suiteWith = (QUIRKS: string) => ({
  legacy: { start },
  candidate: { start, env: { QUIRKS } },
  database: { setup: 'schema.sql' },
  rules: [{ at: '$.body.link', as: 'pattern', pattern: '/activate/[0-9a-f]{25}' }],
})
const IN_CLEAR = /zarbeck|70000000|activate\/\w{25}/i

describeWith(['postgres'], 'a suite that passes masked values from step to step', () => {
  it('keeps none of them, pairs those that are generated, and says how a wrong one differs', async () => {
    const steps = [
      { request: 'POST /accounts', keep: { number: '$.body.accountNo', link: '$.body.link' } },
      { request: 'GET ${link}?accountNo=${number}', expect: { '$.body.activated': true } },
    ]
    const bank = project(
      {
        'suite.yaml': suiteWith(''),
        'schema.sql': `create table accounts (account_no serial primary key, holder_name text);
          alter sequence accounts_account_no_seq restart 700000001`,
        'scenarios/open.yaml': { steps },
      },
      { postgres: await freshDatabase() },
    )
    expect(await bank.record()).toMatchObject([{ file: 'written' }])
    expect(readFileSync(join(bank.folder, 'baselines/open.yaml'), 'utf8')).not.toMatch(IN_CLEAR)
    const check = (quirks: string) => {
      bank.write({ 'suite.yaml': suiteWith(quirks) })
      return bank.check()
    }
    expect(await check('gap')).toMatchObject([{ outcome: 'preserved' }])

    const report = renderText(checkDocument('Check', await check('upper-case other-link'), FULL))
    expect(report).toMatch(/shape at \$\.body\.link/)
    expect(report).toMatch(/masked +only the letter case differs/)
    expect(report).not.toMatch(IN_CLEAR)
  })
})
