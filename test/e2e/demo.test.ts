import { expect, it } from 'vitest'
import { adminClient } from '../harness/admin-client.js'
import { launch } from '../harness/command.js'

it('the demo reports every planted bug and nothing on the correct APIs', { timeout: 180_000 }, async () => {
  const env = { UNDERSTUDY_SECRET: undefined, UNDERSTUDY_ADMIN_TOKEN: undefined }
  const demo = launch(['demo', '--port', '0', '--admin-port', '0'], { env })
  const [, token, url] = await demo.printed(/Bearer (\w+)" (\S+)\/api\/findings/)
  const admin = adminClient(url, token)

  const planted = [
    'GET /accounts/:id/valuation: value at $.body.fee',
    'GET /accounts/:id: value at $.body.cash',
    'GET /orders/:id: value at $.body.exchangeRef',
    'GET /quotes/:symbol: value at $.body.fee',
    // No bug: a generated id that waits for its rule.
    'GET /quotes/:symbol: value at $.body.quoteId',
    'POST /orders/buy: value at $.rows.orders[*].fee',
    'POST /orders/sell: missing at $.rows.holdings[*].reserved',
    'POST /transfers: extra at $.rows.entries[*]',
  ]
  expect(demo.output.stdout.match(/^\w+ \S+: .* at \S+(?=, \d+ times)/gm).sort()).toEqual(planted)
  expect(demo.output.stdout).toContain('$.body.cash, 2 times')
  const clean = (await admin.apis()).filter(
    ({ counts: { match, ...others } }) => match >= 20 && !Object.values(others).some(Boolean),
  )
  expect(clean.map(({ name }) => name)).toEqual([
    'GET /accounts/:id/holdings',
    'GET /accounts/:id/statement',
    'POST /deposits',
    'POST /instruments/search',
  ])
  expect(await demo.stop('SIGINT')).toBe(0)
  expect(demo.output.stderr).toBe('')
})
