import { readFile } from 'node:fs/promises'
import { afterAll, afterEach, beforeAll, expect, it } from 'vitest'
import { type AdminClient, adminClient } from '../harness/admin-client.js'
import { launch, TOKEN } from '../harness/command.js'
import { describeWith } from '../servers/describe-with.js'
import { openPage, violations } from './browser.js'

describeWith(['chromium'], 'an engineer at the console of the demo', () => {
  let browser: Awaited<ReturnType<typeof openPage>>
  let page: typeof browser.page
  let admin: AdminClient
  let url: string
  const link = (name: string | RegExp) => page.getByRole('link', { name, exact: true }).first()
  const button = (name: string) => page.getByRole('button', { name, exact: true })
  const panel = (name: string) => page.getByRole('region', { name, exact: true })

  beforeAll(async () => {
    const demo = launch(['demo', '--port', '0', '--admin-port', '0'])
    browser = await openPage()
    page = browser.page
    ;[, url] = await demo.printed(/Console +(\S+)\/\n/)
    admin = adminClient(url)
  }, 240_000)
  afterEach(() => expect(browser.problems.splice(0)).toEqual([]))
  afterAll(() => browser?.close())

  it('signs in by keyboard, and sees what is ready', async () => {
    await page.goto(url)
    expect(await violations(page)).toEqual([])
    await page.keyboard.type(TOKEN)
    await page.keyboard.press('Enter')
    await page.getByText(/of \d+ APIs ready/).waitFor()
    await link('Live').waitFor()
    expect(await violations(page)).toEqual([])
  })

  it('finds the rounding cause that APIs share', async () => {
    await link('Causes').click()
    expect(await violations(page)).toEqual([])
    await link('fee has another value').click()
    await panel('Pattern').getByText('always 1 lower').waitFor()
    for (const api of ['GET /quotes/:symbol', 'GET /accounts/:id/valuation']) await link(api).waitFor()
    expect(await violations(page)).toEqual([])
    await link('$.body.fee').click()
    await page.locator('.diff .changed', { hasText: '"fee"' }).waitFor()
    expect(await page.locator('.diff .excused').allInnerTexts()).toContainEqual(expect.stringContaining('requestId'))
    await button('Run again').click()
    await page.getByText('It still differs').waitFor()
    expect(await violations(page)).toEqual([])
  })

  it("reads a write's row diff", async () => {
    await link('This cause in all APIs').click()
    await link('$.rows.orders[*].fee').click()
    const fee = async (side: string) => Number(await panel('Rows').locator(`td.${side}`).first().innerText())
    expect((await fee('del')) - (await fee('ins'))).toBe(1)
    expect(await panel("The candidate's SQL").innerText()).toContain('insert into orders')
    expect(await violations(page)).toEqual([])
  })

  it('accepts a rule, and the noise stops', async () => {
    await link('Causes').click()
    await link('quoteId has another value').click()
    await link('$.body.quoteId').click()
    await button('Accept suggested rule').click()
    await page.getByText(/Of (\d+) kept examples, this explains a difference in \1,/).waitFor()
    expect(await violations(page)).toEqual([])
    await button('Accept rule').click()
    await page.locator('h1').getByText('Rule accepted').waitFor()

    const matches = async () => (await admin.api('GET /quotes/:symbol')).counts.match
    const noise = async () => (await admin.findings()).find(({ place }) => place === '$.body.quoteId')
    await expect.poll(matches, { interval: 250 }).toBeGreaterThan(2)
    const { count } = await noise()
    await expect.poll(matches, { interval: 250 }).toBeGreaterThan((await matches()) + 5)
    expect(await noise()).toMatchObject({ count, state: 'ruled' })
  })

  it('halves a ratio, and the traffic follows', async () => {
    const name = 'GET /accounts/:id/holdings'
    await link('Overview').click()
    await link(name).click()
    await page.getByLabel('Ratio (%)').fill('50')
    await button('Save').click()
    await page.getByText('Saved').waitFor()
    const before = (await admin.api(name)).counts
    const [, gateway] = /"gateway":"(.*?)"/.exec(await admin.download('/session'))
    for (let n = 1; n <= 200; n++) await (await fetch(`${gateway}/accounts/${n}/holdings`)).text()
    const after = await admin.settled(name, before.match + before.skipped + 200)
    const share = (after.skipped - before.skipped) / (after.skipped + after.match - before.skipped - before.match)
    expect(Math.abs(share - 0.5)).toBeLessThan(0.17)
    await panel('Verdicts')
      .getByText(/^skipped \d+/)
      .last()
      .waitFor({ state: 'attached' })
    expect(await violations(page)).toEqual([])
  })

  it('cuts an API over with a reason, sees its stage, and takes it back', async () => {
    const name = 'GET /accounts/:id/statement'
    await link('Overview').click()
    await link(name).click()
    await button('Set share').click()
    await page.getByLabel('Share of requests (%)').fill('25')
    await button('Apply').click()
    await page.getByText('is not ready for a higher cutover share').waitFor()
    expect(browser.problems.splice(0).join()).toContain('400')
    await page.getByLabel('Reason to override').fill('A trial')
    expect(await violations(page)).toEqual([])
    await button('Apply').click()
    await panel('Cutover').getByText('The candidate serves 25% of the requests.').waitFor()
    await link('Overview').click()
    await page
      .getByRole('row', { name: /statement/ })
      .getByText('25% moved')
      .waitFor()
    await panel('Migration').getByText('Cutting over 1').waitFor()
    expect(await violations(page)).toEqual([])
    await link(name).click()
    await button('Back to legacy').click()
    await panel('Cutover').getByText('Legacy serves every request.').waitFor()
  })

  it('downloads a report', async () => {
    await link('Reports').click()
    expect(await violations(page)).toEqual([])
    await button('Make report').click()
    const [file] = await Promise.all([page.waitForEvent('download'), button('Download HTML').click()])
    expect(file.suggestedFilename()).toMatch(/^understudy-.*\.html$/)
    expect(await readFile(await file.path(), 'utf8')).toContain('always 1 lower')
    expect(await violations(page)).toEqual([])
  })

  it('resumes halted rehearsals, and finds that in the audit log', async () => {
    await admin.changeGlobal({
      halted: { at: new Date().toISOString(), apiId: (await admin.api('POST /deposits')).id },
    })
    await link('Settings').click()
    await page.getByText('Rehearsals are halted.').waitFor()
    expect(await violations(page)).toEqual([])
    await button('Resume rehearsals').click()
    await button('Resume').click()
    await page.getByText('Rehearsals are halted.').waitFor({ state: 'detached' })
    await page.goto(`${url}/audit`)
    expect(await page.getByRole('row').nth(1).innerText()).toMatch(/admin.*halted.*null/s)
    expect(await violations(page)).toEqual([])
  })

  it('makes a token for a viewer, who is offered no change', async () => {
    await link('Access').click()
    await button('New token').click()
    await page.getByLabel('Name').fill('wall display')
    await button('Create').click()
    const token = await page.getByText(/^uds_/).innerText()
    expect(await violations(page)).toEqual([])
    await button('Sign out').click()
    await page.goto(`${url}/#token=${token}`)
    await page.getByText('wall display · viewer').waitFor()
    expect(page.url()).toBe(`${url}/`)
    expect(await page.getByRole('switch').first().isDisabled()).toBe(true)
    expect(await button('Declare API').count()).toBe(0)
  })
})
