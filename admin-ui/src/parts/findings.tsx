import type { ReactNode } from 'react'
import { Link } from 'wouter'
import { counted, numberText, shareText, visible } from '../../../packages/report/wording.js'
import type { CauseView } from '../../../packages/store/verdicts/read-causes.js'
import type { Finding, FindingState } from '../../../packages/store/verdicts/read-findings.js'
import { useLive } from '../client.js'
import { Ago, ApiName, Badge, Empty, Loaded, PAGE_SIZE, Pager, Panel, Table, useOffset } from './layout.js'
import { ReasonLink } from './reasons.js'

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
        {kind === 'unfollowed' ? (
          <ReasonLink reason="unfollowed">Not followed</ReasonLink>
        ) : (
          <ReasonLink reason="noise">Noise</ReasonLink>
        )}
      </Badge>
    )
  return <Badge tone="bad">{triage && triage.state !== 'open' ? 'Recurred' : 'Open'}</Badge>
}

/** The findings of one API, or of one cause. */
export function FindingsPanel({ of, id }: { of: 'api' | 'cause'; id: string }): ReactNode {
  const query = useLive<{ total: number; findings: Finding[] }>(
    `/findings?${of}=${id}&limit=${PAGE_SIZE}&offset=${useOffset()}`,
  )
  return (
    <Panel title="Findings">
      <Loaded query={query}>
        {({ total, findings }) =>
          total === 0 ? (
            <Empty title="No findings">No comparison has shown a difference.</Empty>
          ) : (
            <>
              <Table
                label="Findings"
                columns={['Place', of === 'api' ? 'Cause' : 'API', 'State', 'Exchanges', 'Last seen', 'On build']}
                figures={['Exchanges']}
              >
                {findings.map((finding) => (
                  <tr key={finding.id}>
                    <td>
                      <Link href={`/findings/${finding.id}`}>
                        <code>{finding.place}</code>
                      </Link>
                    </td>
                    <td>
                      {of === 'api' ? (
                        <Link className="plain" href={`/causes/${finding.causeId}`}>
                          {finding.title}
                        </Link>
                      ) : (
                        <Link className="plain" href={`/apis/${finding.apiId}`}>
                          <ApiName name={finding.api} />
                        </Link>
                      )}
                    </td>
                    <td>
                      <StateBadge finding={finding} />
                    </td>
                    <td className="figure">{numberText(finding.count)}</td>
                    <td>
                      <Ago at={finding.lastSeen} />
                    </td>
                    <td>
                      <code>{finding.lastBuild || '–'}</code>
                    </td>
                  </tr>
                ))}
              </Table>
              <Pager total={total} />
            </>
          )
        }
      </Loaded>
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
                    <Link key={id} className="plain" href={`/findings/${id}`}>
                      <ApiName name={api} />
                    </Link>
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
