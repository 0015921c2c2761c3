import type { ReactNode } from 'react'
import type { Criteria, Readiness } from '../../../packages/report/readiness.js'
import { numberText } from '../../../packages/report/wording.js'
import { change } from '../client.js'
import { fromPercent, toPercent } from '../format.js'
import { Choice, DialogButton, Field, Tick } from './forms.js'
import { Badge } from './layout.js'

export const STATES: Record<Readiness['state'], { label: string; tone: string }> = {
  ready: { label: 'Ready', tone: 'good' },
  collecting: { label: 'Collecting', tone: 'info' },
  failing: { label: 'Failing', tone: 'bad' },
  unproven: { label: 'Unproven', tone: 'warn' },
  untested: { label: 'Untested', tone: 'muted' },
}

export function ReadinessBadge({
  readiness: { state, statement, comparisons, needed },
}: {
  readiness: Readiness
}): ReactNode {
  const progress = state === 'collecting' && comparisons < needed ? ` ${Math.floor((100 * comparisons) / needed)}%` : ''
  return (
    <Badge tone={STATES[state].tone} title={statement}>
      {STATES[state].label}
      {progress}
    </Badge>
  )
}

export function criteriaText({ maxMismatchRate, confidence, maxRepeats, acceptPartial }: Criteria): string {
  return (
    `Ready means a mismatch rate below ${toPercent(maxMismatchRate)}% with ${toPercent(confidence)}% confidence on the current build. ` +
    `A distinct request or answer counts up to ${numberText(maxRepeats)} times. Partial verdicts ${acceptPartial ? 'are accepted' : 'do not count'}.`
  )
}

interface Subject {
  revision: string
  criteria: Criteria
  /** Absent for the criteria of all APIs. */
  ownCriteria?: Partial<Criteria>
}

export function CriteriaButton({ path, subject }: { path: string; subject: Subject }): ReactNode {
  const { criteria } = subject
  return (
    <DialogButton
      label="Edit criteria"
      title="What it takes to be ready"
      verb="Save"
      subject={subject}
      submit={(fields, { revision, criteria: old, ownCriteria = old }) => {
        const typed = {
          maxMismatchRate: fromPercent(fields.rate ?? ''),
          confidence: Number(fields.confidence),
          maxRepeats: Number(fields.repeats),
          acceptPartial: fields.partial !== undefined,
        }
        const changed = Object.entries(typed).filter(([key, value]) => old[key as keyof Criteria] !== value)
        return change({
          method: 'PUT',
          path: `${path}/criteria`,
          revision,
          body: { ...ownCriteria, ...Object.fromEntries(changed) },
        })
      }}
    >
      <div className="fields">
        <Field
          label="Mismatch rate below (%)"
          name="rate"
          type="number"
          min={0.0001}
          max={50}
          step="any"
          required
          defaultValue={toPercent(criteria.maxMismatchRate)}
        />
        <Choice
          label="Confidence"
          name="confidence"
          defaultValue={criteria.confidence}
          options={{ 0.9: '90%', 0.95: '95%', 0.99: '99%', 0.999: '99.9%' }}
        />
      </div>
      <Field
        label="Times that one request or answer may count"
        name="repeats"
        type="number"
        min={1}
        required
        defaultValue={criteria.maxRepeats}
        hint="Raise it only for an API that has few different requests or answers by nature."
      />
      <Tick
        label="Accept partial verdicts, which miss a write that the candidate forgot"
        name="partial"
        defaultChecked={criteria.acceptPartial}
      />
      <p className="muted">The change goes into the audit log under your name.</p>
    </DialogButton>
  )
}
