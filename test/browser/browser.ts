import axe from 'axe-core'
import { type BrowserContextOptions, chromium, type Page } from 'playwright-core'
import { programOf } from '../servers/programs.js'

/** A page in a browser of its own. `problems` gathers what the page logs as an error or a warning, or throws. */
export async function openPage(options: BrowserContextOptions = {}) {
  const args = [
    '--disable-gpu',
    '--disable-quic',
    '--disable-background-networking',
    '--disable-component-update',
    '--disable-sync',
  ]
  const browser = await chromium.launch({ executablePath: programOf('chromium'), args })
  const page = await browser.newPage({ viewport: { width: 1360, height: 900 }, ...options })
  const problems: string[] = []
  page.on('console', (message) => ['error', 'warning'].includes(message.type()) && problems.push(message.text()))
  page.on('pageerror', (error) => problems.push(error.message))
  return { page, problems, close: () => browser.close() }
}

export async function loaded(page: Page) {
  await page.locator('h1').waitFor()
  await page.getByRole('status', { name: 'Loading' }).first().waitFor({ state: 'detached' })
}

/** The serious and critical violations of the view on show, in both themes. */
export async function violations(page: Page) {
  await loaded(page)
  await page.evaluate(axe.source)
  const found: string[] = []
  for (const colorScheme of ['dark', 'light'] as const) {
    await page.emulateMedia({ colorScheme })
    const results: axe.Result[] = await page.evaluate(
      `axe.run({ preload: false, resultTypes: ['violations'] }).then((all) => all.violations)`,
    )
    for (const { id, impact, nodes } of results) {
      if (impact === 'serious' || impact === 'critical') found.push(`${colorScheme} ${id}: ${nodes[0]?.html}`)
    }
  }
  return found
}
