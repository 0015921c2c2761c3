import type { ReactNode } from 'react'
import { WEIGHTS } from '../../../packages/model/verdicts/weight.js'
import { numberText } from '../../../packages/report/wording.js'
import type { ApiDetail } from '../../../services/admin/apis/routes.js'
import { momentText } from '../format.js'
import { Facts, Panel } from './layout.js'
import { CriteriaButton, criteriaText, ReadinessBadge } from './readiness.js'
import { ReasonCounts } from './reasons.js'

export function ReadinessPanel({ api }: { api: ApiDetail }): ReactNode {
  const { readiness, standing, countingSince } = api
  const figure = (count: number, tone: string): ReactNode => (
    <span className={count > 0 ? tone : 'muted'}>{numberText(count)}</span>
  )
  const estimate = (count: number): ReactNode => (
    <>
      {count > 10 && '≈ '}
      {figure(count, '')}
    </>
  )
  const against = Object.entries(standing.against).filter(([reason]) => reason in WEIGHTS)
  return (
    <Panel title="Readiness" actions={<CriteriaButton path={`/apis/${api.id}`} subject={api} />}>
      <div className="prose">
        <p className="row statement">
          <ReadinessBadge readiness={readiness} />
          {readiness.statement}
        </p>
        {against.length > 0 && (
          <p>
            What to do about each: <ReasonCounts counts={against} />
          </p>
        )}
        <p className="muted">
          {readiness.covers} {criteriaText(api.criteria)}
          {countingSince &&
            ` Counting began again on ${momentText(countingSince)}, after a change of settings or a fix.`}
          {!standing.build &&
            api.builds.length > 0 &&
            ' The candidate sends no X-Build header, so all its versions count as one build.'}
        </p>
      </div>
      <Facts
        className="figures"
        facts={{
          Build: <code>{standing.build || 'unnamed'}</code>,
          Matches: figure(standing.match, ''),
          'Distinct requests': estimate(standing.distinct),
          'Distinct answers': estimate(standing.distinctAnswers),
          Mismatches: figure(standing.mismatch, 'bad'),
          Errors: figure(standing.error, 'warn'),
          Waived: figure(standing.waived, ''),
          Partial: figure(standing.partial, ''),
          Inconclusive: figure(standing.inconclusive, ''),
          'Agreed, no success': figure(standing.unsuccessful, ''),
        }}
      />
    </Panel>
  )
}
