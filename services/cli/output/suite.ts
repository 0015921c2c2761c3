import { setMaxListeners } from 'node:events'
import type { Document } from '../../../packages/report/document.js'
import { renderHtml } from '../../../packages/report/formats/html.js'
import { renderJunit, type TestCase } from '../../../packages/report/formats/junit.js'
import { renderText } from '../../../packages/report/formats/text.js'
import { BRIEF, type Depth, FULL } from '../../../packages/report/runs/views.js'
import { appendCheck } from '../../../packages/suite/history/archive.js'
import { casesOf } from '../../../packages/suite/history/cases.js'
import { codeVersionOf } from '../../../packages/suite/history/code-version.js'
import { type Checked, checkScenarios } from '../../../packages/suite/scenarios/check.js'
import type { Environment } from '../../../packages/suite/scenarios/environment.js'
import type { Scenario } from '../../../packages/suite/scenarios/scenario.js'
import { type resultFlags, writeResultFile } from '../files/results.js'
import { scratchFolder } from '../files/suite.js'
import type { Values } from '../flags/flags.js'

/** At SIGINT or SIGTERM, lets `work` end its processes and drop its databases. */
export async function interruptible(work: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const stop = new AbortController()
  setMaxListeners(0, stop.signal)
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stop.abort())
  await work(stop.signal).catch((error) => {
    if (!stop.signal.aborted) throw error
  })
  if (stop.signal.aborted) process.exitCode = 130
}

/** Checks scenarios, and adds the result to the history archive. A failure to archive is reported, and is not fatal. */
export async function checkAndArchive(
  environment: Environment,
  scenarios: Scenario[],
  archive: string | undefined,
): Promise<Checked[]> {
  const version = codeVersionOf(environment.suite)
  const checks = await checkScenarios(environment, scenarios)
  environment.signal.throwIfAborted()
  const cases = version ? casesOf(environment, checks) : []
  try {
    if (version && cases.length > 0)
      appendCheck(archive ?? scratchFolder(environment.suite.folder, 'history'), version, cases)
  } catch (error) {
    console.error(`understudy: this check was not archived: ${(error as Error).message}`)
  }
  return checks
}

export interface Views {
  document(depth: Depth): Document
  data(): object
  cases(): TestCase[]
}

/** Prints the results, and writes the files that the flags ask for. */
export function present({ json, junit, html }: Values<typeof resultFlags>, { document, data, cases }: Views): void {
  const brief = document(BRIEF)
  console.log(json ? JSON.stringify(data(), null, 2) : renderText(brief).trimEnd())
  if (junit) writeResultFile(junit, renderJunit({ name: brief.title, seconds: process.uptime(), cases: cases() }))
  if (html) writeResultFile(html, renderHtml(document(FULL)))
}
