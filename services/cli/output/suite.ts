import { setMaxListeners } from 'node:events'
import type { Command } from 'commander'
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
import { resultFlags, writeResultFile } from '../files/results.js'
import { scratchFolder } from '../files/suite.js'
import { defineCommand, type Flags, type Values } from '../flags/flags.js'

/**
 * A command that runs scenarios, prints their results and writes the files that the flags ask for. At SIGINT or
 * SIGTERM, `run` gets to end its processes and drop its databases. `wanted` are the scenarios that the user named.
 */
export function defineSuiteCommand<F extends Flags>(
  name: string,
  summary: string,
  own: F,
  run: (flags: Values<F> & ResultFlags, signal: AbortSignal, wanted: string[]) => Promise<Views>,
): Command {
  return defineCommand(name, summary, { ...own, ...resultFlags }, async (values, wanted: string[] = []) => {
    const flags = values as Values<F> & ResultFlags
    const stop = new AbortController()
    setMaxListeners(0, stop.signal)
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stop.abort())
    try {
      present(flags, await run(flags, stop.signal, wanted))
    } catch (error) {
      if (!stop.signal.aborted) throw error
    }
    if (stop.signal.aborted) process.exitCode = 130
  })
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

type ResultFlags = Values<typeof resultFlags>

interface Views {
  document(depth: Depth): Document
  data(): object
  cases(): TestCase[]
}

function present({ json, junit, html }: ResultFlags, { document, data, cases }: Views): void {
  const brief = document(BRIEF)
  console.log(json ? JSON.stringify(data(), null, 2) : renderText(brief).trimEnd())
  if (junit) writeResultFile(junit, renderJunit({ name: brief.title, seconds: process.uptime(), cases: cases() }))
  if (html) writeResultFile(html, renderHtml(document(FULL)))
}
