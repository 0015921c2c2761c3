import type { Api } from '../../apis/directory.js'
import { fingerprint } from '../../compare/fingerprint.js'
import { type Clauses, compilePolicy } from '../../compare/policy.js'
import { generatedIds } from '../../compare/rows/pairing.js'
import { sourceOf } from '../../compare/rows/rows.js'
import { fieldsOf, shortName } from '../../compare/rows/values.js'
import { timeOf, UUID_SOURCE } from '../../compare/shape.js'
import { shapeNameOf } from '../../judge/masked.js'
import { policyOf } from '../../judge/policy.js'
import type { Row, TableFacts } from '../../model/writes/row-change.js'
import { type Checked, conditionsOf } from '../scenarios/check.js'
import { spanOf } from '../scenarios/compare.js'
import type { Environment } from '../scenarios/environment.js'
import { callsValue, messageValue } from '../scenarios/kept-values.js'
import { tablesOf } from '../scenarios/pairing.js'
import type { Run } from '../scenarios/run.js'
import type { Scenario } from '../scenarios/scenario.js'
import { digestOf } from '../scenarios/suite.js'
import { type Case, fingerprintOf } from './archive.js'

const RUN_SPECIFIC = new RegExp(
  String.raw`${UUID_SOURCE}|\d{4}-\d\d-\d\d[T ][\d:.]+(?:Z|[+-]\d\d(?::?\d\d)?)?|\b\d{10}(?:\d{3})?\b|\[[a-z-]+[:#][a-z]+\]`,
  'g',
)

/** A case for each step that was taken, and one for the scenario's ending. */
export function casesOf(environment: Environment, checks: Checked[]): Case[] {
  const { scenarios, settings } = environment.suite
  return checks.flatMap(({ name: scenario, run, steps, outcome }) => {
    if (!run) return []
    const written = scenarios.find(({ name }) => name === scenario) as Scenario
    const rules = [settings.rules, settings.apis?.map((api) => api.rules)]
    // Archives from before the masking had editions must keep their definitions.
    const edition = run.maskEdition > 1 ? [run.maskEdition] : []
    const definition = fingerprintOf(digestOf([conditionsOf(environment, written), written.steps, rules, ...edition]))
    const texts = normalisedSteps(environment, run)
    const cases = steps.map(({ kept, verdict = 'none' }, i) => ({
      step: kept.step,
      fingerprint: fingerprintOf(texts[i] as string),
      verdict,
      ms: kept.ms,
    }))
    const ending = {
      step: '(end)',
      fingerprint: fingerprintOf(run.failure?.step ?? (outcome === 'failed' ? 'unmet' : '')),
      verdict: outcome,
      ms: cases.reduce((sum, { ms }) => sum + ms, 0),
    }
    return [...cases, ending].map((each) => ({ scenario, definition, ...each }))
  })
}

/** For each step, a text that two runs share unless behaviour differs. It does not depend on the baseline. */
function normalisedSteps({ directory }: Environment, run: Run): string[] {
  const kept = run.steps.map((step) => step.kept)
  const tables = new Map(tablesOf(run.tables, kept).map((table) => [table.name, table]))
  const spans = kept.map(spanOf)
  const runSpecific = new Set<string>()
  const gists = new Map<string, string | undefined>()
  for (const { api, kept: step } of run.steps) {
    for (const rule of policyOf(directory.global, api.settings).rules) {
      for (const [token, shapes] of Object.entries(step.fitted ?? {})) {
        if (!shapes.includes(shapeNameOf(rule))) continue
        for (const piece of token.match(RUN_SPECIFIC) ?? []) runSpecific.add(piece)
        if (rule.as !== 'pattern') gists.set(token, step.gists?.[token])
      }
    }
  }
  for (const { table, before, after } of kept.flatMap(({ rows = [] }) => rows)) {
    for (const column of before ? [] : generatedIds(tables.get(table) as TableFacts))
      runSpecific.add(after?.[column] ?? '')
  }
  function isRunSpecific(text: string): boolean {
    const ms = timeOf(text)?.ms
    return ms === undefined
      ? runSpecific.has(text)
      : ms > (spans[0]?.from ?? 0) - 1000 && ms < (spans.at(-1)?.to ?? 0) + 1000
  }
  const normalise = (text: string): string =>
    text.replace(RUN_SPECIFIC, (found) => (isRunSpecific(found) ? `~${gists.get(found) ?? ''}` : found))
  const policies = new Map<Api, Clauses>()

  return run.steps.map(({ api, kept: step, unmet }) => {
    const clauses = policies.get(api) ?? compilePolicy({ ...policyOf(directory.global, api.settings), waivers: [] })
    policies.set(api, clauses)
    const rows = (step.rows ?? []).map(({ table: name, key, before, after }) => {
      const table = tables.get(name) as TableFacts
      const isGenerated = (column: string): boolean => !before && sourceOf(table, column, tables)?.table === name
      const columns = table.columns.filter((column) => column.generated !== 'time' && !isGenerated(column.name))
      const print = (row: Row | undefined): string =>
        row
          ? fingerprint(fieldsOf(row, { ...table, columns }), clauses.child('rows').child(shortName(name)).child(0), 0)
          : ''
      return normalise([name, print(key), before ? (after ? '' : print(before)) : 'new', print(after)].join(' '))
    })
    const seen = {
      status: step.response?.status ?? null,
      ...messageValue(step.response ?? {}, spanOf(step).to),
      calls: callsValue(step),
    }
    return [
      normalise(fingerprint(seen, clauses, 0)),
      ...rows.sort(),
      ...(unmet ?? []).map(({ at, candidate }) => normalise(`${at} ${candidate}`)),
    ].join('\n')
  })
}
