import { afterAll, beforeAll, expect, it } from 'vitest'
import { TOKEN } from '../harness/command.js'
import { type Serve, startServe } from '../harness/serve.js'
import { type System, startSystem } from '../harness/system.js'
import { describeWith } from '../servers/describe-with.js'
import { loaded, openPage, violations } from './browser.js'

const MARKUP = '<img id=planted src=x>'

describeWith(['chromium'], 'the console of a new installation', () => {
  let browser: Awaited<ReturnType<typeof openPage>>
  let systems: System[]
  let serve: Serve

  beforeAll(async () => {
    const side = (name: string) =>
      startSystem((_, res) => {
        res.setHeader('x-note', `${MARKUP}${name}`).setHeader('x-build', MARKUP)
        return { [MARKUP]: `${MARKUP}${name}`, '=1+1': name }
      })
    systems = await Promise.all([side('old'), side('new')])
    ;[serve, browser] = await Promise.all([
      startServe({ legacy: systems[0].url, candidate: systems[1].url }),
      openPage(),
    ])
  })
  afterAll(async () => {
    await browser?.close()
    for (const system of systems) system.close()
  })

  it('shows how to send traffic, under a strict content security policy', async () => {
    const { page, problems } = browser
    const policy = (await page.goto(`${serve.admin}/#token=${TOKEN}`)).headers()['content-security-policy']
    expect(policy).toContain("default-src 'none'")
    expect(policy).not.toMatch(/unsafe|\*|data:|https?:/)
    await page.getByText(`curl ${serve.proxy}/`).waitFor()
    await page.getByText('No traffic yet').waitFor()
    expect([...(await violations(page)), ...problems]).toEqual([])
  })

  it('keeps captured markup as text in every view and every report', async () => {
    const { page, problems } = browser
    const name = `GET /notes ${MARKUP}`
    const api = await serve.api.declare({ name, when: { header: 'x-note', equals: MARKUP } })
    for (const n of [1, 2]) await fetch(`${serve.proxy}/notes?n=${n}`, { headers: { 'x-note': MARKUP } })
    expect(await serve.api.settled(name, 2)).toEqual({ mismatch: 2 })
    const { id, causeId } = (await serve.api.findings()).find(({ place }) => place.includes(MARKUP))
    const report = await serve.api.post('/reports', {})

    for (const view of [
      '',
      `apis/${api.id}`,
      'causes',
      `causes/${causeId}`,
      `findings/${id}`,
      `reports/${report.id}`,
      'audit',
    ]) {
      await page.goto(`${serve.admin}/${view}`)
      await loaded(page)
      await page
        .getByText(/<img.id=planted/)
        .first()
        .waitFor()
      expect(await page.locator('main img').count()).toBe(0)
    }
    expect(problems).toEqual([])

    const file = (format: string) => serve.api.download(`/reports/${report.id}/download?format=${format}`)
    for (const format of ['html', 'md', 'json']) {
      expect(await file(format)).toContain('planted')
      expect(await file(format)).not.toContain('<img')
    }
    expect(await file('csv')).toContain(`"'=1+1 has another value"`)
  })

  it('changes an API through its forms, and asks before it switches on what may write', async () => {
    const { page, problems } = browser
    async function submit(opener: string, fields: Record<string, string>, verb: string) {
      await page.getByRole('button', { name: opener, exact: true }).click()
      const dialog = page.getByRole('dialog')
      for (const [label, value] of Object.entries(fields)) await dialog.getByLabel(label, { exact: true }).fill(value)
      await dialog.getByRole('button', { name: verb, exact: true }).click()
      await dialog.waitFor({ state: 'detached' })
    }
    await page.goto(serve.admin)
    await submit('Declare API', { 'Method and path template': 'POST /search/all' }, 'Declare')
    await submit('Correct template', { 'Method and path template': 'POST /search/:kind' }, 'Correct')
    await page.getByRole('heading', { name: 'POST /search/:kind' }).waitFor()
    await submit('Add rule', { Place: '$.body.id' }, 'Add')
    await submit('Add waiver', { Place: '$.body.memo', Reason: 'Retired', Expires: '2099-01-31' }, 'Add')
    await submit('Edit criteria', { 'Mismatch rate below (%)': '0.07' }, 'Save')
    await page.getByLabel('Verify only within a time window').check()
    await page.getByLabel('Time zone').fill('Asia/Seoul')
    await page.getByLabel('sun', { exact: true }).uncheck()
    await page.getByLabel('Retries of a mismatch').fill('2')
    await page.getByRole('button', { name: 'Save' }).click()
    await page.getByText('Saved').waitFor()

    await page.goto(serve.admin)
    await page.getByRole('switch', { name: 'Verify POST /search/:kind' }).click()
    await page.getByLabel('What does it do?').selectOption('read')
    await page.getByRole('button', { name: 'Switch on' }).click()
    await page.getByRole('switch', { name: 'Verify POST /search/:kind', checked: true }).waitFor()
    // It is known to be a read now, so switching it off and on again asks nothing.
    for (const checked of [false, true]) {
      const before = page.getByRole('switch', { name: 'Verify POST /search/:kind', checked: !checked })
      // The switch ignores a click until its last change is saved.
      await expect
        .poll(async () => {
          if (await before.isVisible()) await before.click()
          return (await serve.api.api('POST /search/:kind')).settings
        })
        .toMatchObject({ mode: 'read', verify: checked })
    }
    expect(await serve.api.api('POST /search/:kind')).toMatchObject({
      ownCriteria: { maxMismatchRate: 0.0007 },
      settings: {
        mode: 'read',
        retry: { attempts: 2 },
        window: { from: '09:00', zone: 'Asia/Seoul', days: ['mon', 'tue', 'wed', 'thu', 'fri', 'sat'] },
        rules: [{ at: '$.body.id', as: 'uuid' }],
        waivers: [{ at: '$.body.memo', by: 'admin', expires: '2099-01-31' }],
      },
    })

    await page.goto(`${serve.admin}/reports`)
    await submit('Add schedule', { Name: 'Search', API: 'POST /search/:kind' }, 'Add')
    await page.getByRole('row', { name: /Search POST/ }).waitFor()
    expect(problems).toEqual([])
  })

  it('links a reason to what it means and what to do about it', async () => {
    const { page, problems } = browser
    const api = await serve.api.declare({ name: 'GET /unsampled', ratio: 0 })
    await fetch(`${serve.proxy}/unsampled`)
    expect(await serve.api.settled('GET /unsampled', 1)).toEqual({ skipped: 1, ratio: 1 })
    await page.goto(`${serve.admin}/apis/${api.id}`)
    await page.getByRole('link', { name: 'ratio', exact: true }).click()

    const entry = page.getByRole('heading', { name: 'ratio', exact: true })
    const isAtTop = async () => Math.abs((await entry.boundingBox()).y) < 50
    await expect.poll(isAtTop).toBe(true)
    expect(await page.locator('#ratio + p + p').innerText()).toBe('What to do: Nothing, or raise ratio.')

    await page.goto('about:blank')
    await page.goto(`${serve.admin}/reasons#ratio`)
    await expect.poll(isAtTop).toBe(true)
    // Markdown that the console cannot render would show as its source.
    expect(await page.getByRole('article').innerText()).not.toMatch(/`|\*\*|\]\(|^[#|-]|^\d+\. /m)
    expect([...(await violations(page)), ...problems]).toEqual([])
  })

  it('sets what a success is, and takes it back', async () => {
    const { page } = browser
    const { id, name } = await serve.api.declare({ name: 'GET /coded' })
    const success = async () => (await serve.api.api(name)).settings.success
    async function save(values: string[]) {
      const labels = ['Statuses of a success', 'Place of the result code', 'Codes of a success']
      await page.goto(`${serve.admin}/apis/${id}`)
      for (const [index, label] of labels.entries()) await page.getByLabel(label).fill(values[index])
      await page.getByRole('button', { name: 'Save' }).click()
    }
    await save(['200, 302', '$.body.code', '0000,OK'])
    await expect.poll(success).toEqual({ status: [200, 302], at: '$.body.code', equals: ['0000', 'OK'] })
    await page.getByText('It covers the response').waitFor()
    await save(['', '', ''])
    await expect.poll(success).toBeNull()
  })

  it('does not let one operator overwrite another unawares', async () => {
    const { page } = browser
    await page.goto(`${serve.admin}/settings`)
    await page.getByLabel('Ratio (%)').fill('10')
    await serve.api.changeGlobal({ defaults: { ratio: 0.9 } })
    await page.getByRole('button', { name: 'Save' }).click()
    await page.getByText('Someone else changed this').waitFor()
    await page.getByRole('button', { name: 'Discard' }).click()
    await expect.poll(() => page.getByLabel('Ratio (%)').inputValue()).toBe('90')
  })

  it('says so when the service is away', async () => {
    await serve.stop('SIGKILL')
    await browser.page.getByText('Not connected').waitFor()
    expect(await browser.page.getByRole('alert').first().innerText()).toContain('does not answer')
  })
})
