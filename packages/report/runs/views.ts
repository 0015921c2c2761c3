import { sharedLength } from '../../mask/difference.js'
import { VERDICTS, type Verdict } from '../../model/verdicts/verdict.js'
import { type Cause, groupCauses, patternsOf } from '../causes.js'
import { type Block, code, type Document, paragraph, type Section } from '../document.js'
import type { TestCase } from '../formats/junit.js'
import { counted } from '../wording.js'
import { type ApiResults, type Finding, hasAgreement, totalOf } from './results.js'

/** How much of the findings a view shows. */
export interface Depth {
  causes: number
  findings: number
  examples: number
  valueLength: number
}
export const BRIEF: Depth = { causes: 20, findings: 5, examples: 1, valueLength: 120 }
export const FULL: Depth = { causes: 500, findings: 100, examples: 5, valueLength: 2000 }

/** Puts the outcome where the reader looks: first on a web page, and last in a terminal. */
export function withOutcome(title: string, sections: Section[], outcome: Section, depth: Depth): Document {
  return { title, sections: depth === FULL ? [outcome, ...sections] : [...sections, outcome] }
}

export function causesOf(apis: ApiResults[]): (Cause<Finding> & { patterns: string[] })[] {
  return groupCauses(apis.flatMap(({ findings }) => findings)).map((cause) => ({
    ...cause,
    patterns: patternsOf(cause.subject, cause.findings).map(({ text }) => text),
  }))
}

/** A section for each cause, the commonest first. */
export function causeSections(apis: ApiResults[], depth: Depth): Section[] {
  const causes = causesOf(apis)
  const sections = causes.slice(0, depth.causes).map(({ title, count, patterns, findings }): Section => {
    const blocks = findings.slice(0, depth.findings).flatMap((finding) => findingBlocks(finding, depth))
    const more = findings.length - depth.findings
    if (more > 0) blocks.push(paragraph(`And ${counted(more, 'more finding')}.`, 'muted'))
    return { title: [`${title}, ${counted(count, 'time')}`, ...patterns].join('; '), blocks }
  })
  const more = causes.length - depth.causes
  return more > 0
    ? [...sections, { title: `And ${counted(more, 'more cause')}, which --json lists`, blocks: [] }]
    : sections
}

function findingBlocks(finding: Finding, depth: Depth): Block[] {
  const blocks = [paragraph(''), paragraph(headlineOf(finding), 'bad')]
  for (const { position, request, differences } of finding.examples.slice(0, depth.examples)) {
    const asked = `${request.method} ${request.url.slice(0, depth.valueLength)}`
    const rows = differences.slice(0, depth.examples).flatMap(({ at, legacy, candidate, contrast }) => {
      const [ours, theirs] = aroundChange(legacy ?? '(absent)', candidate ?? '(absent)', depth.valueLength)
      return [
        ['at', code(at)],
        ['legacy', code(ours)],
        ['candidate', code(theirs, 'bad')],
        ...(contrast ? [['masked', contrast]] : []),
      ]
    })
    blocks.push({ type: 'table', columns: ['request', `${asked} (${position})`], rows })
  }
  if (finding.rule) blocks.push({ type: 'paragraph', text: `It breaks the rule ${JSON.stringify(finding.rule)}` })
  if (finding.suggestion) {
    const text = `If this is representation and not behaviour, add the rule ${JSON.stringify(finding.suggestion)}`
    blocks.push(paragraph(text))
  }
  return blocks
}

function headlineOf({ api, kind, place, count }: Finding): string {
  return `${api}: ${kind} at ${place}, ${counted(count, 'time')}`
}

/** Shortens two long texts to the stretch in which they part. */
function aroundChange(legacy: string, candidate: string, length: number): [string, string] {
  if (legacy.length <= length && candidate.length <= length) return [legacy, candidate]
  const start = Math.max(0, sharedLength(legacy, candidate) - (length >> 2))
  const cut = (text: string): string =>
    `${start > 0 ? '…' : ''}${text.slice(start, start + length)}${text.length > start + length ? '…' : ''}`
  return [cut(legacy), cut(candidate)]
}

export function countsSection(apis: ApiResults[]): Section {
  const total = totalOf(apis)
  const verdicts = VERDICTS.filter((verdict) => total[verdict] > 0 || verdict === 'match' || verdict === 'mismatch')
  const rows = apis.map(({ name, counts }) => [code(name), ...verdicts.map((verdict) => counts[verdict])])
  if (apis.length !== 1) rows.push(['All', ...verdicts.map((verdict) => total[verdict])])
  return { title: 'Verdicts', blocks: [{ type: 'table', columns: ['API', ...verdicts], rows }] }
}

/** How often each reason came up, over all of `apis`. */
export function reasonsOf(apis: ApiResults[]): { verdict: Verdict; reason: string; count: number }[] {
  return VERDICTS.flatMap((verdict) => {
    const counts = new Map<string, number>()
    for (const [reason, count] of apis.flatMap(({ reasons }) => Object.entries(reasons[verdict] ?? {}))) {
      counts.set(reason, (counts.get(reason) ?? 0) + count)
    }
    return Array.from(counts, ([reason, count]) => ({ verdict, reason, count }))
  })
}

/** A test for each API. One with nothing compared is skipped, never passed. */
export function testCasesOf(apis: ApiResults[], detailOf: (api: ApiResults) => string): TestCase[] {
  return apis.map((api): TestCase => {
    const { name, counts } = api
    const reasons = reasonsOf([api]).map(({ reason, count }) => `${count} ${reason}`)
    const verdicts = VERDICTS.filter((verdict) => counts[verdict] > 0).map((verdict) => `${counts[verdict]} ${verdict}`)
    const message = verdicts.join(', ') + (reasons.length ? ` (${reasons.join(', ')})` : '')
    if (counts.mismatch > 0) return { name, outcome: 'failure', message, detail: detailOf(api) }
    return { name, outcome: counts.error > 0 ? 'error' : hasAgreement(counts) ? 'passed' : 'skipped', message }
  })
}

/** The results as plain data: `apis` with their findings, and `causes`, which name findings by id. */
export function resultData(apis: ApiResults[]): object {
  return {
    counts: totalOf(apis),
    apis: apis.map((api) => ({
      ...api,
      findings: api.findings.map(({ id, kind, place, count, suggestion, rule, examples }) => {
        return { id, kind, place, count, suggestion, rule, examples }
      }),
    })),
    causes: causesOf(apis).map(({ id, title, count, patterns, findings }) => {
      return { id, title, count, patterns, findings: findings.map((finding) => finding.id) }
    }),
  }
}
