import { type Document, paragraph, type Section } from '../../report/document.js'
import type { TestCase } from '../../report/formats/junit.js'
import { type Depth, withOutcome } from '../../report/runs/views.js'
import { counted } from '../../report/wording.js'
import type { Checked } from '../scenarios/check.js'
import { checkSections } from '../scenarios/evidence.js'
import { type Condition, isOpen } from './gate.js'

/** The gate's report, for a terminal or a web page. */
export function gateDocument(title: string, conditions: Condition[], checks: Checked[], depth: Depth): Document {
  const sections = checks.length > 0 ? checkSections(checks, depth) : []
  for (const topic of ['behaviour', 'coverage', 'integrity']) {
    const all = conditions.filter((condition) => condition.topic === topic)
    if (all.length === 0) continue
    const shown = all.filter(({ state }) => state !== 'passed')
    const blocks = shown.map(({ state, subject, detail }) =>
      paragraph(`${state}: ${subject}; ${detail}`, state === 'approved' ? 'warn' : 'bad'),
    )
    sections.push({
      title: `${topic[0]?.toUpperCase()}${topic.slice(1)}: ${all.filter((each) => isOpen([each])).length} of ${all.length} met`,
      blocks,
    })
  }
  const count = (state: Condition['state']): number =>
    conditions.filter((condition) => condition.state === state).length
  const text = `${counted(conditions.length, 'condition')}: ${count('failed')} failed, ${count('unmeasured')} unmeasured, ${count('approved')} approved.`
  const open = isOpen(conditions)
  const outcome: Section = {
    title: `May we ship? ${open ? 'Yes' : 'No'}`,
    blocks: [paragraph(text, open ? 'good' : 'bad')],
  }
  return withOutcome(title, sections, outcome, depth)
}

/** The gate's conditions, as JUnit test cases. */
export function gateCases(conditions: Condition[]): TestCase[] {
  const outcomes = { passed: 'passed', approved: 'passed', failed: 'failure', unmeasured: 'error' } as const
  return conditions.map(({ topic, subject, state, detail }) => ({
    name: `${topic}: ${subject}`,
    outcome: outcomes[state],
    message: `${state}; ${detail}`,
  }))
}
