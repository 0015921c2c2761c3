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
    const name = `GET /notes/${MARKUP.replaceAll(' ', '+')}`
    const api = await serve.api.declare({ name })
    for (const n of [1, 2]) await fetch(`${serve.proxy}${name.slice(4)}?n=${n}`, { headers: { 'x-note': MARKUP } })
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
