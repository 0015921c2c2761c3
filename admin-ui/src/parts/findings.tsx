import type { ReactNode } from 'react'
import { Link } from 'wouter'
import { counted, numberText, shareText, visible } from '../../../packages/report/wording.js'
import type { CauseView } from '../../../packages/store/verdicts/read-causes.js'
import type { Finding, FindingState } from '../../../packages/store/verdicts/read-findings.js'
import { Ago, ApiLink, Badge, Empty, Panel } from './layout.js'
import { ReasonLink } from './reasons.js'
import { byId, type Columns, List, Paged } from './tables.js'

export const STATE_LABELS: Record<FindingState, string> = {
  open: 'Open',
  ruled: 'Rule accepted',
  waived: 'Waived',
  'legacy-bug': 'Bug in legacy',
  fixed: 'Fixed',
}

export function StateBadge({ finding: { state, triage, noise, kind } }: { finding: Finding }): ReactNode {
  if (state !== 'open')
    return <Badge tone={state === 'fixed' || state === 'ruled' ? 'good' : 'info'}>{STATE_LABELS[state]}</Badge>
  if (noise)
    return (
      <Badge>
        {kind === 'unfollowed' && <ReasonLink reason="unfollowed">Not followed</ReasonLink>}
        {kind === 'disturbed' && <ReasonLink reason="rival">Another writer</ReasonLink>}
        {kind !== 'unfollowed' && kind !== 'disturbed' && <ReasonLink reason="noise">Noise</ReasonLink>}
      </Badge>
    )
  return <Badge tone="bad">{triage && triage.state !== 'open' ? 'Recurred' : 'Open'}</Badge>
}

/** The findings of one API, or of one cause. */
export function FindingsPanel({ of, id }: { of: 'api' | 'cause'; id: string }): ReactNode {
  const about: Columns<Finding> =
    of === 'api'
      ? {
          Cause: ({ causeId, title }) => (
            <Link className="plain" href={`/causes/${causeId}`}>
              {title}
            </Link>
          ),
        }
      : { API: ({ apiId, api }) => <ApiLink href={`/apis/${apiId}`} name={api} /> }
  const columns: Columns<Finding> = {
    Place: ({ id, place }) => (
      <Link href={`/findings/${id}`}>
        <code>{place}</code>
      </Link>
    ),
    ...about,
    State: (finding) => <StateBadge finding={finding} />,
    Exchanges: ['figure', ({ count }) => numberText(count)],
    'Last seen': ({ lastSeen }) => <Ago at={lastSeen} />,
    'On build': ({ lastBuild }) => <code>{lastBuild || '–'}</code>,
  }
  const empty = <Empty title="No findings">No comparison has shown a difference.</Empty>
  return (
    <Panel title="Findings">
      <Paged<{ findings: Finding[] }> path="/findings" filter={{ [of]: id }} empty={empty}>
        {({ findings }) => <List label="Findings" rows={findings} columns={columns} keyOf={byId} />}
      </Paged>
    </Panel>
  )
}

export function CauseList({ causes, brief }: { causes: CauseView[]; brief?: boolean }): ReactNode {
  const most = Math.max(...causes.map(({ count }) => count))
  return (
    <ol className="causes">
      {causes.map((cause) => {
        const apis = [...new Map(cause.findings.map((finding) => [finding.apiId, finding])).values()].slice(0, 4)
        return (
          <li key={cause.id}>
            <div>
              <div className="row">
                <Link className="plain title" href={`/causes/${cause.id}`}>
                  {visible(cause.title)}
                </Link>
                {cause.patterns.map(({ text, basis }) => (
                  <Badge key={text} tone="pattern" title={basis}>
                    {visible(text)}
                  </Badge>
                ))}
                {cause.suggested && <Badge tone="info">rule suggested</Badge>}
                {cause.noise && <Badge>not held against the candidate</Badge>}
              </div>
              {!brief && (
                <div className="row apis">
                  {apis.map(({ id, api }) => (
                    <ApiLink key={id} href={`/findings/${id}`} name={api} />
                  ))}
                  {cause.apiCount > apis.length && (
                    <span className="muted">and {numberText(cause.apiCount - apis.length)} more</span>
                  )}
                </div>
              )}
            </div>
            <div className="reach">
              <span>
                <b>{numberText(cause.count)}</b> <span className="muted">in {counted(cause.apiCount, 'API')}</span>
              </span>
              <span className="track">
                <i style={{ width: `${(100 * cause.count) / most}%` }} />
              </span>
              {!brief && (
                <small>
                  {shareText(Math.min(cause.count, cause.compared), cause.compared)} of comparisons ·{' '}
                  <Ago at={cause.lastSeen} />
                </small>
              )}
            </div>
          </li>
        )
      })}
    </ol>
  )
}
