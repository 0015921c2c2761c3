import type { ReactNode } from 'react'
import { Link } from 'wouter'
import { counted, numberText, shareText } from '../../../packages/report/wording.js'
import type { Report } from '../../../packages/store/reports/reports.js'
import type { WebhookView } from '../../../services/admin/reports/schedule-routes.js'
import { change, useCreate, useLive } from '../client.js'
import { LOCAL_ZONE, momentText } from '../format.js'
import { Action, Toggle } from '../parts/forms.js'
import { Ago, Attributed, Badge, Empty, Facts, Loaded, Page, Panel } from '../parts/layout.js'
import { byId, type Columns, List, Paged } from '../parts/tables.js'
import { SchedulesPanel } from './schedules.js'

const DELIVERY_TONES = { waiting: 'warn', delivered: 'good', failed: 'bad' }
const NO_REPORTS = <Empty title="No reports yet">The first comes when a schedule is due.</Empty>
const COLUMNS: Columns<Report> = {
  Report: ['name', titleOf],
  'Up to': ['whole', ({ to }) => momentText(to)],
  Ready: ['figure', ({ summary }) => `${numberText(summary.ready)} of ${numberText(summary.apis)}`],
  Compared: ['figure', ({ summary }) => numberText(summary.compared)],
  'Match rate': ['figure', ({ summary }) => shareText(summary.match, summary.compared)],
  New: ['figure', ({ summary }) => <span className={summary.new ? 'bad' : undefined}>{numberText(summary.new)}</span>],
  Continuing: ['figure', ({ summary }) => numberText(summary.continuing)],
  Resolved: ['figure', ({ summary }) => numberText(summary.resolved)],
  Webhook: ({ delivery }) =>
    delivery ? <Badge tone={DELIVERY_TONES[delivery]}>{delivery}</Badge> : <span className="muted">–</span>,
}

function titleOf({ id, title, madeBy }: Report): ReactNode {
  return (
    <Attributed by={madeBy}>
      <Link href={`/reports/${id}`}>{title}</Link>
    </Attributed>
  )
}

export function ReportsView(): ReactNode {
  const create = useCreate()
  return (
    <Page
      title="Reports"
      actions={
        <Action className="primary" run={() => create('/reports', { zone: LOCAL_ZONE })}>
          Make report
        </Action>
      }
    >
      <div className="columns wide-first">
        <SchedulesPanel />
        <WebhookPanel />
      </div>
      <Panel title="Kept reports">
        <Paged<{ reports: Report[] }> path="/reports" empty={NO_REPORTS}>
          {({ reports }) => <List label="Reports" rows={reports} columns={COLUMNS} keyOf={byId} />}
        </Paged>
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
