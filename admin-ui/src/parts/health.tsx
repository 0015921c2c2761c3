import type { ReactNode } from 'react'
import { Link } from 'wouter'
import { counted, numberText } from '../../../packages/report/wording.js'
import type { Pipeline } from '../../../packages/store/verdicts/read-pipeline.js'
import type { SettingsView } from '../../../services/admin/apis/settings-routes.js'
import { change, useLive } from '../client.js'
import { agoText, latencyText, momentText } from '../format.js'
import { Action, DialogButton } from './forms.js'
import { Ago, Facts, Loaded, Panel } from './layout.js'
import { ReasonCounts, ReasonLink } from './reasons.js'

const SILENT_MS = 120_000
const LAGGING_MS = 10_000

const isStale = (at: string | null): boolean => at === null || Date.now() - Date.parse(at) > SILENT_MS
const droppedIn = ({ lastHour }: Pipeline): number =>
  Object.values(lastHour.dropped).reduce((sum, count) => sum + count, 0)

function healthOf(pipeline: Pipeline): { tone: string; text: string } {
  const { lastRecordedAt, lastComparedAt, lagMs, lastHour, unreadable } = pipeline
  if (unreadable.some(({ lastSeen }) => !isStale(lastSeen))) return { tone: 'bad', text: 'Unreadable records' }
  if (lastRecordedAt === null) return { tone: 'warn', text: 'No traffic yet' }
  if (isStale(lastRecordedAt)) return { tone: 'warn', text: `Last traffic ${agoText(lastRecordedAt)}` }
  if (lastHour.errors > 0.01 * lastHour.compared) return { tone: 'bad', text: 'Candidate errors' }
  if (isStale(lastComparedAt)) return { tone: 'warn', text: 'Nothing is compared' }
  if (droppedIn(pipeline) > 0.01 * lastHour.compared) return { tone: 'warn', text: 'Dropping requests' }
  return (lagMs ?? 0) > LAGGING_MS ? { tone: 'warn', text: 'Lagging' } : { tone: 'good', text: 'Live' }
}

export function HealthLight(): ReactNode {
  const { data, error } = useLive<Pipeline>('/pipeline')
  const health = error ? { tone: 'bad', text: 'Not connected' } : data && healthOf(data)
  return (
    <span role="status">
      {health && (
        <Link href="/" className={`light ${health.tone}`}>
          {health.text}
        </Link>
      )}
    </span>
  )
}

export function PipelinePanel(): ReactNode {
  const flagged = (isWrong: boolean, content: ReactNode, title?: string): ReactNode => (
    <span className={isWrong ? 'warn' : undefined} title={title}>
      {content}
    </span>
  )
  return (
    <Panel title="Pipeline">
      <Loaded query={useLive<Pipeline>('/pipeline')}>
        {(pipeline) => {
          const { lastComparedAt, lagMs, lastHour, missingBatches, unreadable } = pipeline
          const unread = unreadable.reduce((sum, { count }) => sum + count, 0)
          const drops = Object.entries(lastHour.dropped)
          return (
            <Facts
              facts={{
                'Last comparison': flagged(
                  isStale(lastComparedAt),
                  lastComparedAt ? <Ago at={lastComparedAt} /> : 'never',
                ),
                Lag: flagged((lagMs ?? 0) > LAGGING_MS, latencyText(lagMs)),
                'Candidate errors, last hour': flagged(lastHour.errors > 0, numberText(lastHour.errors)),
                'Dropped, last hour': flagged(
                  drops.length > 0,
                  drops.length > 0 ? <ReasonCounts counts={drops} /> : '0',
                ),
                'Unreadable records': flagged(
                  unread > 0,
                  numberText(unread),
                  unreadable.map(({ cause, count }) => `${cause}: ${count}`).join('\n'),
                ),
                'Missing from gateways': flagged(
                  missingBatches > 0,
                  missingBatches > 0 ? counted(missingBatches, 'batch', 'batches') : '0',
                ),
              }}
            />
          )
        }}
      </Loaded>
    </Panel>
  )
}

/** What stops verification is said on every view. */
export function Banners(): ReactNode {
  const { data: settings } = useLive<SettingsView>('/settings')
  if (!settings) return null
  const patch = (body: object, { revision }: SettingsView): Promise<unknown> =>
    change({ method: 'PATCH', path: '/settings', body, revision })
  return (
    <>
      {settings.halted && (
        <div className="notice bad" role="alert">
          <p>
            <b>Rehearsals are halted.</b> On {momentText(settings.halted.at)} the candidate{' '}
            <ReasonLink reason="committed" /> a rehearsal of{' '}
            <Link href={`/apis/${settings.halted.apiId}`}>this API</Link>. Writes go to legacy, unverified.
          </p>
          <DialogButton
            label="Resume rehearsals"
            verb="Resume"
            subject={settings}
            submit={(_, seen) => patch({ halted: null }, seen)}
          >
            <p>
              That write may have been made twice. Check the database, and fix how the candidate connects to it, before
              you resume.
            </p>
          </DialogButton>
        </div>
      )}
      {settings.paused && (
        <div className="notice warn" role="status">
          <p>
            <b>Verification is paused.</b> Clients are served by legacy, and nothing is compared.
          </p>
          <Action run={() => patch({ paused: false }, settings)}>Resume</Action>
        </div>
      )}
    </>
  )
}
