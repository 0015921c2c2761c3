import { type Block, type Document, paragraph, type Section } from '../../report/document.js'
import type { TestCase } from '../../report/formats/junit.js'
import { renderText } from '../../report/formats/text.js'
import { causeSections, type Depth, FULL, resultData, withOutcome } from '../../report/runs/views.js'
import { counted } from '../../report/wording.js'
import { type Checked, exitStatusOfChecks, GOOD_OUTCOMES, resultsOf, tablesWritten } from './check.js'
import type { Recorded } from './record.js'

function effectsOf({ steps }: Checked) {
  return {
    responses: steps.filter(({ kept }) => kept.response).length,
    rows: Object.fromEntries(tablesWritten(steps)),
    calls: steps.reduce((sum, { kept }) => sum + (kept.calls?.length ?? 0), 0),
    expectations: steps.filter(({ unmet }) => unmet).length,
  }
}

/** Whether behaviour was preserved, and on what grounds. */
export function evidenceLine(checked: Recorded): string {
  const { name, outcome, file, baseline, run, normalised, waived } = checked
  const { responses, rows, calls, expectations } = effectsOf(checked)
  const tables = Object.entries(rows).map(([table, count]) => `${table} ${count}`)
  const seen = [
    counted(responses, 'response'),
    tables.length ? `rows of ${tables.join(', ')}` : 'no rows',
    counted(calls, 'call'),
  ]
  if (expectations) seen.push(counted(expectations, 'expectation'))
  const runs = [
    baseline &&
      `baseline ${baseline.run} (build ${baseline.build}, data ${baseline.dataSet.slice(0, 8)}, ${baseline.at.slice(0, 10)})`,
    run && `now ${run.id}${run.build ? ` (build ${run.build})` : ''}`,
  ]
  const parts = [
    runs.filter(Boolean).join(', '),
    run && `saw ${seen.join('; ')}`,
    normalised.length > 0 && `normalised ${normalised.join(', ')}`,
    waived.length > 0 && `waived ${waived.map(({ at, by, reason }) => `${at} by ${by} (${reason})`).join(', ')}`,
  ]
  return [
    `${name}: ${file ? `baseline ${file}` : outcome === 'changed' ? 'NOT PRESERVED' : outcome}`,
    ...parts.filter(Boolean),
  ].join(' | ')
}

function evidenceSection(checks: Recorded[]): Section {
  const blocks = checks.flatMap((checked): Block[] => [
    paragraph(
      evidenceLine(checked),
      GOOD_OUTCOMES.includes(checked.outcome) ? 'good' : checked.outcome === 'skipped' ? 'muted' : 'bad',
    ),
    ...(checked.why?.split('\n') ?? []).map((line) => paragraph(`    ${line}`)),
  ])
  return { title: 'Scenarios', blocks }
}

export function checkSections(checks: Checked[], depth: Depth): Section[] {
  return [...causeSections(resultsOf(checks), depth), evidenceSection(checks)]
}

export function checkDocument(title: string, checks: Checked[], depth: Depth, advice: string[] = []): Document {
  const counts = new Map<string, number>()
  for (const { outcome, file } of checks as Recorded[])
    counts.set(file ?? outcome, (counts.get(file ?? outcome) ?? 0) + 1)
  const status = exitStatusOfChecks(checks)
  const summary = `${counted(checks.length, 'scenario')}: ${Array.from(counts, ([outcome, count]) => `${count} ${outcome}`).join(', ')}.`
  const blocks = [summary, ...advice].map((text) => paragraph(text, status ? 'bad' : 'good'))
  const outcome = { title: ['Passed', 'Failed', 'Not proven'][status] as string, blocks }
  return withOutcome(title, checkSections(checks, depth), outcome, depth)
}

/** The results of a check, as `--json` prints them. */
export function checkData(checks: Recorded[]): object {
  const scenarios = checks.map((checked) => {
    const { name, outcome, why, file, baseline, normalised, waived } = checked
    const run = checked.run && { run: checked.run.id, at: checked.run.at, build: checked.run.build }
    return { name, outcome, why, file, baseline, run, effects: effectsOf(checked), normalised, waived }
  })
  return { scenarios, ...resultData(resultsOf(checks)) }
}

/** The results of a check, as JUnit test cases. */
export function checkCases(checks: Checked[]): TestCase[] {
  const outcomes = {
    changed: 'failure',
    failed: 'failure',
    unproven: 'error',
    skipped: 'skipped',
    preserved: 'passed',
    waived: 'passed',
    verified: 'passed',
  } as const
  return checks.map((checked) => ({
    name: checked.name,
    outcome: outcomes[checked.outcome],
    message: evidenceLine(checked),
    detail: renderText({ title: checked.name, sections: checkSections([checked], FULL) }),
  }))
}
