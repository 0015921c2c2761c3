import type { ReactNode } from 'react'
import { Link, useLocation } from 'wouter'
import { counted, numberText, shareText } from '../../../packages/report/wording.js'
import type { Report } from '../../../packages/store/reports/reports.js'
import type { WebhookView } from '../../../services/admin/reports/schedule-routes.js'
import { change, useLive } from '../client.js'
import { LOCAL_ZONE, momentText } from '../format.js'
import { Action, Toggle } from '../parts/forms.js'
import { Ago, Badge, Empty, Facts, Loaded, PAGE_SIZE, Page, Pager, Panel, Table, useOffset } from '../parts/layout.js'
import { SchedulesPanel } from './schedules.js'

const FIGURES = ['Ready', 'Compared', 'Match rate', 'New', 'Continuing', 'Resolved']
const DELIVERY_TONES = { waiting: 'warn', delivered: 'good', failed: 'bad' }

export function ReportsView(): ReactNode {
  const [, navigate] = useLocation()
  const query = useLive<{ total: number; reports: Report[] }>(`/reports?limit=${PAGE_SIZE}&offset=${useOffset()}`)
  const report = async (body: object): Promise<void> =>
    navigate(`/reports/${(await change<Report>({ method: 'POST', path: '/reports', body })).id}`)
  return (
    <Page
      title="Reports"
      actions={
        <Action className="primary" run={() => report({ zone: LOCAL_ZONE })}>
          Make report
        </Action>
      }
    >
      <div className="columns wide-first">
        <SchedulesPanel reportSoFar={(scheduleId) => report({ scheduleId })} />
        <WebhookPanel />
      </div>
      <Panel title="Kept reports">
        <Loaded query={query}>
          {({ total, reports }) => (
            <>
              {reports.length === 0 ? (
                <Empty title="No reports yet">The first comes when a schedule is due.</Empty>
              ) : (
                <Table label="Reports" columns={['Report', 'Up to', ...FIGURES, 'Webhook']} figures={FIGURES}>
                  {reports.map(({ id, title, to, madeBy, summary, delivery }) => (
                    <tr key={id}>
                      <td className="name">
                        <Link href={`/reports/${id}`}>{title}</Link>{' '}
                        {madeBy && <span className="muted">· {madeBy}</span>}
                      </td>
                      <td className="whole">{momentText(to)}</td>
                      <td className="figure">
                        {numberText(summary.ready)} of {numberText(summary.apis)}
                      </td>
                      <td className="figure">{numberText(summary.compared)}</td>
                      <td className="figure">{shareText(summary.match, summary.compared)}</td>
                      <td className={summary.new > 0 ? 'figure bad' : 'figure'}>{numberText(summary.new)}</td>
                      <td className="figure">{numberText(summary.continuing)}</td>
                      <td className="figure">{numberText(summary.resolved)}</td>
                      <td>
                        {delivery ? (
                          <Badge tone={DELIVERY_TONES[delivery]}>{delivery}</Badge>
                        ) : (
                          <span className="muted">–</span>
                        )}
                      </td>
                    </tr>
                  ))}
                </Table>
              )}
              <Pager total={total} />
            </>
          )}
        </Loaded>
      </Panel>
    </Page>
  )
}

function WebhookPanel(): ReactNode {
  const query = useLive<WebhookView>('/webhook')
  return (
    <Panel
      title="Webhook"
      actions={
        query.data?.host && <Action run={() => change({ method: 'POST', path: '/webhook/test' })}>Send a test</Action>
      }
    >
      <Loaded query={query}>
        {({ host, alerts, revision, deliveries: [last] }) => {
          if (!host)
            return (
              <Empty title="Not set up">
                Start the admin role with a Slack-compatible URL in <code>UNDERSTUDY_WEBHOOK_URL</code>. Messages hold
                figures, and nothing from traffic.
              </Empty>
            )
          const toggle = (key: keyof typeof alerts, label: string): Record<string, ReactNode> => ({
            [label]: (
              <Toggle
                label={label}
                on={alerts[key]}
                run={(on) =>
                  change({ method: 'PUT', path: '/webhook/alerts', body: { ...alerts, [key]: on }, revision })
                }
              />
            ),
          })
          return (
            <Facts
              facts={{
                Host: <code>{host}</code>,
                ...toggle('causes', 'Tell of a new cause at once'),
                ...toggle('writes', 'Tell of a write mismatch at once'),
                'Last message': last ? (
                  <>
                    <Ago at={last.at} /> <Badge tone={DELIVERY_TONES[last.state]}>{last.state}</Badge>
                  </>
                ) : (
                  'none yet'
                ),
                Failure: last?.failure ? `${last.failure}, after ${counted(last.attempts, 'attempt')}` : undefined,
              }}
            />
          )
        }}
      </Loaded>
    </Panel>
  )
}
