import { expiryOf } from '../../../packages/model/settings/rule.js'
import type { GlobalSettings } from '../../../packages/model/settings/settings.js'
import { quantile } from '../../../packages/model/verdicts/latency.js'
import { VERDICTS } from '../../../packages/model/verdicts/verdict.js'
import {
  type Block,
  type Cell,
  code,
  type Document,
  paragraph,
  type Section,
  type Tone,
  tableOr,
} from '../../../packages/report/document.js'
import type { Readiness } from '../../../packages/report/readiness.js'
import { comparedIn, counted, ruleText, shareText, waiverTerms } from '../../../packages/report/wording.js'
import type { ApiFigures, Period, PeriodFinding } from '../../../packages/store/reports/period.js'
import type { Report } from '../../../packages/store/reports/reports.js'
import type { ApiView } from '../../../packages/store/verdicts/read-apis.js'
import type { CauseView } from '../../../packages/store/verdicts/read-causes.js'

const MAX_FINDINGS_LISTED = 1000
/** A quantile counts only with this many answers above it, and a regression only if it is this large. */
const SLOWER = { answers: 15, factor: 1.25, ms: 5 }
const TONES: Record<Readiness['state'], Tone> = {
  ready: 'good',
  failing: 'bad',
  unproven: 'warn',
  collecting: 'muted',
  untested: 'muted',
}

export interface ReportInput {
  title: string
  zone: string
  period: Period
  /** The APIs that it is about. */
  apis: ApiView[]
  causes: CauseView[]
  global: GlobalSettings
}

export interface ComposedReport {
  summary: Report['summary']
  document: Document
}

/** Turns a period's figures into a report. It reads nothing from the store. */
export function composeReport({ title, zone, period, apis, causes, global }: ReportInput): ComposedReport {
  const names = new Map(apis.map(({ id, name }) => [id, name]))
  const findings = period.findings
    .filter(({ apiId }) => names.has(apiId))
    .sort((a, b) => b.count - a.count || b.countBefore - a.countBefore)
  const having = (trend: PeriodFinding['trend']): PeriodFinding[] => findings.filter((each) => each.trend === trend)
  const countsOf = (api: ApiView): ApiFigures['counts'] => period.apis[api.id]?.counts ?? {}
  const sum = (of: (counts: ApiFigures['counts']) => number | undefined): number =>
    apis.reduce((total, api) => total + (of(countsOf(api)) ?? 0), 0)
  const regressions = apis.map((api) => regressionsOf(api.name, period.apis[api.id], period.apisBefore[api.id]))
  const summary = {
    apis: apis.length,
    ready: apis.filter(({ readiness }) => readiness.state === 'ready').length,
    compared: sum(comparedIn),
    match: sum(({ match }) => match),
    new: having('new').length,
    continuing: having('continuing').length,
    resolved: having('resolved').length,
    slower: regressions.filter((rows) => rows.length > 0).length,
  }

  function findingSection(heading: string, listed: PeriodFinding[]): Section {
    const rows = listed
      .slice(0, MAX_FINDINGS_LISTED)
      .map(({ apiId, place, kind, state, count, countBefore }) => [
        code(names.get(apiId) ?? ''),
        code(place),
        kind,
        state,
        count,
        countBefore,
      ])
    const blocks = [tableOr('None.', ['API', 'Place', 'Kind', 'State', 'This period', 'Period before'], rows)]
    if (listed.length > rows.length) blocks.push(paragraph(`And ${counted(listed.length - rows.length, 'rarer one')}.`))
    return { title: heading, blocks }
  }
  const section = (heading: string, columns: string[], rows: Cell[][]): Section => ({
    title: heading,
    blocks: [tableOr('None.', columns, rows)],
  })
  const causeRows = causes
    .map((cause) => ({ cause, seen: findings.filter(({ causeId, count }) => causeId === cause.id && count > 0) }))
    .map(({ cause, seen }) => ({
      cause,
      apis: new Set(seen.map(({ apiId }) => apiId)).size,
      count: seen.reduce((n, { count }) => n + count, 0),
    }))
    .filter(({ count }) => count > 0)
    .sort((a, b) => b.count - a.count)
    .map(({ cause, apis, count }) => [cause.title, cause.patterns.map(({ text }) => text).join('; '), apis, count])
  const layers = [
    { scope: 'All APIs' as Cell, settings: global },
    ...apis.map(({ name, settings }) => ({ scope: code(name), settings })),
  ]

  const errors = sum(({ error }) => error)
  const sections = [
    { title: 'Summary', blocks: summaryBlocks(summary, errors) },
    section('Open causes', ['Cause', 'Pattern', 'APIs affected', 'This period'], causeRows),
    findingSection('New findings', having('new')),
    findingSection('Continuing findings', having('continuing')),
    findingSection('Resolved findings', having('resolved')),
    ...(having('unexercised').length > 0
      ? [findingSection('Findings whose API was not compared', having('unexercised'))]
      : []),
    section('Latency regressions', ['API', 'Quantile', 'Candidate ms', 'Against', 'Against ms'], regressions.flat()),
    section(
      'Verdicts',
      ['API', ...VERDICTS],
      apis.map((api) => [code(api.name), ...VERDICTS.map((verdict) => countsOf(api)[verdict] ?? 0)]),
    ),
    section(
      'Readiness at the end of the period',
      ['API', 'Readiness', 'Build', 'Statement'],
      apis.map(({ name, standing, readiness: { state, statement, covers } }) => [
        code(name),
        { text: state, tone: TONES[state] },
        code(standing.build),
        state === 'ready' ? `${statement} ${covers}` : statement,
      ]),
    ),
    section(
      'Rules in force',
      ['API', 'Place', 'Rule'],
      layers.flatMap(({ scope, settings }) => settings.rules.map((rule) => [scope, code(rule.at), ruleText(rule)])),
    ),
    section(
      'Waivers in force',
      ['API', 'Place', 'Accepts', 'Reason', 'By', 'Expires'],
      layers.flatMap(({ scope, settings }) =>
        settings.waivers
          .filter((waiver) => expiryOf(waiver) > Date.parse(period.end))
          .map((waiver) => [
            scope,
            code(waiver.at),
            waiverTerms(waiver),
            waiver.reason,
            waiver.by,
            waiver.expires ?? 'never',
          ]),
      ),
    ),
  ]
  const clock = new Intl.DateTimeFormat('en-GB', { timeZone: zone, dateStyle: 'medium', timeStyle: 'short' })
  const from = period.start ? clock.format(Date.parse(period.start)) : 'the first verdict'
  const subtitle = `From ${from} to ${clock.format(Date.parse(period.end))}, ${zone}`
  return { summary, document: { title, subtitle, sections } }
}

/** Figures only, so that they can go to the webhook too. */
function summaryBlocks(summary: Report['summary'], errors: number): Block[] {
  const figures = Object.entries({
    'APIs ready': `${summary.ready} of ${summary.apis}`,
    Compared: summary.compared,
    'Match rate': shareText(summary.match, summary.compared),
    'Candidate errors': errors,
    'New findings': summary.new,
    Continuing: summary.continuing,
    Resolved: summary.resolved,
    'Slower APIs': summary.slower,
  }).map(([label, value]) => ({ label, value }))
  const silence: Block = paragraph('Nothing was compared in this period, so it proves nothing.', 'warn')
  return [...(summary.compared === 0 ? [silence] : []), { type: 'figures', figures }]
}

function regressionsOf(name: string, now: ApiFigures | undefined, before: ApiFigures | undefined): Cell[][] {
  const measured = (histogram: ApiFigures['legacy_ms'] | undefined, q: number): number | null =>
    histogram && Object.values(histogram).reduce((a, b) => a + b, 0) * (1 - q) >= SLOWER.answers
      ? quantile(histogram, q)
      : null
  const baselines = { legacy: now?.legacy_ms, 'the period before': before?.candidate_ms }
  return Object.entries(baselines).flatMap(([against, baseline]) =>
    [0.5, 0.99].flatMap((q) => {
      const [ms, was] = [measured(now?.candidate_ms, q), measured(baseline, q)]
      if (ms === null || was === null || ms < was * SLOWER.factor || ms < was + SLOWER.ms) return []
      return [[code(name), `p${q * 100}`, ms, against, was]]
    }),
  )
}
