import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, expect, it } from 'vitest'
import { openTraffic } from '../../packages/recording/file.js'
import { openPage } from '../browser/browser.js'
import { run, scratchFolder } from '../harness/command.js'
import { type System, startSystem } from '../harness/system.js'
import { describeWith } from '../servers/describe-with.js'

describeWith(['chromium'], "Playwright's HAR with attached bodies", () => {
  const cwd = scratchFolder()
  const har = join(cwd, 'plain', 'shop.har')
  let shop: System
  afterAll(() => shop.close())

  beforeAll(async () => {
    shop = await startSystem(({ url, body }, res) =>
      url === '/'
        ? res.setHeader('content-type', 'text/html').end('<link rel=icon href=data:,>café')
        : { found: `${body}` },
    )
    mkdirSync(join(cwd, 'plain'))
    writeFileSync(join(cwd, 'config.yaml'), 'apis: [{ name: POST /find, mode: read }]')
    const { page: first, close } = await openPage()
    for (const path of [har, join(cwd, 'shop.zip')]) {
      const page = await first
        .context()
        .browser()
        .newPage({ recordHar: { path, content: 'attach' } })
      await page.goto(shop.url)
      await page.evaluate(`fetch('/find', { method: 'POST', body: 'q=한' }).then((answer) => answer.text())`)
      await page.context().close()
    }
    await close()
  })

  async function outlineOf(path) {
    const found = []
    for await (const batch of (await openTraffic(path)).records) found.push(...batch)
    return found.map(({ exchange, skipped, broken }) => skipped ?? broken ?? exchange.request.url)
  }

  it.each(['plain/shop.har', 'shop.zip'])('is replayed from %s', async (file) => {
    const { code, stdout } = await run(['replay', file, '--candidate', shop.url, '--config', 'config.yaml'], { cwd })
    expect([code, stdout]).toEqual([0, expect.stringContaining('Compared 2 of 2 requests')])
    expect(String(shop.asked('/find').at(-1).body)).toBe('q=한')
  })

  it('names the damage in a zip file', async () => {
    const zip = readFileSync(join(cwd, 'shop.zip'))
    writeFileSync(join(cwd, 'cut.zip'), zip.subarray(0, -30))
    await expect(outlineOf(join(cwd, 'cut.zip'))).rejects.toThrow('cut.zip as a zip file')
    zip[zip.indexOf('.json') + 20] ^= 0xff
    writeFileSync(join(cwd, 'changed.zip'), zip)
    expect(await outlineOf(join(cwd, 'changed.zip'))).toEqual(['/', 'the zip file is damaged or encrypted'])
  })

  it("reads no file outside the HAR's folder, and skips a body that is gone", async () => {
    writeFileSync(har, readFileSync(har, 'utf8').replace(/\w+\.html/, '../config.yaml'))
    rmSync(
      join(
        cwd,
        'plain',
        readdirSync(join(cwd, 'plain')).find((name) => name.endsWith('.json')),
      ),
    )
    expect(await outlineOf(har)).toEqual(["an attached body is not a file in the HAR's folder", 'no-body'])
  })
})
