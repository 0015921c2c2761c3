import type { ReactNode } from 'react'
import { Link, useLocation } from 'wouter'
import { comparedIn, numberText, shareText } from '../../../packages/report/wording.js'
import type { ApiDetail } from '../../../services/admin/apis/routes.js'
import { call, change, useCreate, useLive } from '../client.js'
import { LOCAL_ZONE } from '../format.js'
import { LatencyChart, useRange, VerdictChart } from '../parts/charts.js'
import { ControlFields, changedControls, ResetButton } from '../parts/controls.js'
import { CutoverPanel } from '../parts/cutover.js'
import { FindingsPanel } from '../parts/findings.js'
import { Action, Choice, DialogButton, Editor, Field } from '../parts/forms.js'
import { Ago, ApiName, Empty, Loaded, Page, Panel } from '../parts/layout.js'
import { PolicyPanels } from '../parts/policy.js'
import { ReadinessPanel } from '../parts/readiness-panel.js'
import { ReasonCounts } from '../parts/reasons.js'
import { type Columns, List } from '../parts/tables.js'

const SPANS = {
  hour: { span: 'minute', limit: 60, stepMs: 60_000 },
  day: { span: 'hour', limit: 24, stepMs: 3_600_000 },
  month: { span: 'day', limit: 30, stepMs: 86_400_000 },
}
const SOURCES = {
  file: 'Declared in the config file',
  operator: 'Declared by an operator',
  discovered: 'Discovered from traffic',
}
const MODES = {
  off: 'Off: never send it twice',
  read: 'Read: replay it on the candidate',
  write: 'Write: rehearse it, and roll back',
}
const NO_BUILDS = <Empty title="The candidate has not answered yet" />
const BUILDS: Columns<ApiDetail['builds'][number]> = {
  Build: ({ build }) => <code>{build || 'unnamed'}</code>,
  'First seen': ({ firstSeen }) => <Ago at={firstSeen} />,
  'Last seen': ({ lastSeen }) => <Ago at={lastSeen} />,
  Compared: ['figure', ({ counts }) => numberText(comparedIn(counts))],
  'Match rate': ['figure', ({ counts }) => shareText(counts.match, comparedIn(counts))],
}

export function ApiPage({ id }: { id: string }): ReactNode {
  const [range, rangeTabs] = useRange()
  const { span, limit, stepMs } = SPANS[range]
  const path = `/apis/${id}`
  const create = useCreate()
  return (
    <Loaded query={useLive<ApiDetail>(`${path}?span=${span}&limit=${limit}`)}>
      {(api) => {
        const start = (Math.floor(Date.now() / stepMs) - limit + 1) * stepMs
        const byStart = new Map(api.periods.map((period) => [Date.parse(period.start), period]))
        const steps = Array.from({ length: limit }, (_, step) => byStart.get(start + step * stepMs))
        const reasons = Object.entries(api.reasons).filter(([, count]) => count > 0)
        return (
          <Page
            title={api.name}
            heading={<ApiName name={api.name} />}
            above={<Link href="/">Overview</Link>}
            below={
              <>
                {SOURCES[api.source]} · <Link href={`/audit?api=${id}`}>History</Link>
              </>
            }
            actions={
              <>
                {api.source !== 'file' && <TemplateButton api={api} />}
                <Action run={() => create('/reports', { apiId: id, zone: LOCAL_ZONE })}>Make report</Action>
                {rangeTabs}
              </>
            }
          >
            {api.offBecause && (
              <div className="notice warn" role="status">
                <p>
                  <b>This API is off.</b> {api.offBecause} If it changes nothing, set its mode to read.
                </p>
              </div>
            )}
            <ReadinessPanel api={api} />
            <CutoverPanel api={api} />
            <div className="columns">
              <Panel
                title="Verdicts"
                actions={
                  reasons.length > 0 && (
                    <span className="muted">
                      Reasons so far: <ReasonCounts counts={reasons} />
                    </span>
                  )
                }
              >
                <VerdictChart steps={steps.map((step) => step?.counts ?? {})} start={start} stepMs={stepMs} />
              </Panel>
              <Panel title="Latency">
                <LatencyChart steps={steps.map((step) => step?.latencyMs)} start={start} stepMs={stepMs} />
              </Panel>
            </div>
            <FindingsPanel of="api" id={id} />
            <div className="columns loose">
              <div className="stack">
                <SettingsPanel api={api} />
                <Panel title="Builds">
                  <List label="Builds" rows={api.builds.slice(0, 10)} columns={BUILDS} empty={NO_BUILDS} />
                </Panel>
              </div>
              <div className="stack">
                <PolicyPanels path={path} policy={{ ...api.settings, revision: api.revision }} />
                <p className="muted">
                  The <Link href="/settings">rules and waivers for all APIs</Link> apply too.
                </p>
              </div>
            </div>
          </Page>
        )
      }}
    </Loaded>
  )
}

function SettingsPanel({ api }: { api: ApiDetail }): ReactNode {
  const path = `/apis/${api.id}`
  const reset = <ResetButton path={path} title="Go back to the file and the defaults" subject={api} />
  return (
    <Panel title="Settings" actions={reset}>
      <Editor
        subject={api}
        submit={(fields, { settings, revision }) => {
          const persistedQueries = fields.persistedQueries?.split(/[\s,]+/).filter(Boolean) ?? []
          const body = {
            ...(persistedQueries.join() !== (settings.persistedQueries ?? []).join() && { persistedQueries }),
            ...changedControls(fields, settings),
            ...(fields.mode !== settings.mode && { mode: fields.mode }),
          }
          return change({ method: 'PATCH', path, body, revision })
        }}
      >
        {({ settings }) => (
          <>
            <Choice
              label="Mode"
              name="mode"
              options={MODES}
              defaultValue={settings.mode}
              hint="A replay really runs on the candidate, so choose read only for what changes nothing."
            />
            <ControlFields controls={settings} />
            <Field
              label="Persisted queries"
              name="persistedQueries"
              className="mono"
              defaultValue={settings.persistedQueries?.join(', ')}
              hint="For GraphQL: the hashes or ids of stored documents that only read. No other is replayed."
            />
          </>
        )}
      </Editor>
    </Panel>
  )
}

function TemplateButton({ api }: { api: ApiDetail }): ReactNode {
  const [, navigate] = useLocation()
  async function correct(name: string | undefined, { id, revision }: ApiDetail): Promise<void> {
    // The old API may be gone afterwards, so it is left before anything is read again.
    const corrected = await call<{ id: string }>({
      method: 'PUT',
      path: `/apis/${id}/template`,
      body: { name },
      revision,
    })
    navigate(`/apis/${corrected.id}`, { replace: true })
  }
  return (
    <DialogButton
      label="Correct template"
      title="Correct the path template"
      verb="Correct"
      subject={api}
      submit={({ name }, seen) => correct(name, seen)}
    >
      <Field
        label="Method and path template"
        name="name"
        className="mono"
        defaultValue={api.name}
        required
        hint="Write :name for a segment that varies."
      />
      <p className="muted">
        Discovered APIs that fit the new template are folded into it with their counts and findings, which cannot be
        undone. Readiness starts again.
      </p>
    </DialogButton>
  )
}
