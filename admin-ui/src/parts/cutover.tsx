import type { ReactNode } from 'react'
import {
  DEFAULT_MAX_ERROR_RATE,
  DEFAULT_MAX_LATENCY_MS,
  ROLLBACK_WORDS,
} from '../../../packages/model/settings/cutover-bounds.js'
import type { Reason } from '../../../packages/model/verdicts/verdict.js'
import type { Stage } from '../../../packages/report/stage.js'
import { counted, numberText } from '../../../packages/report/wording.js'
import type { Overview } from '../../../packages/store/verdicts/read-overview.js'
import type { ApiDetail } from '../../../services/admin/apis/routes.js'
import { change } from '../client.js'
import { fromPercent, momentText, toPercent } from '../format.js'
import { Action, Choice, DialogButton, Field, type Fields, NumberField, PercentField, Tick } from './forms.js'
import { Badge, Facts, Panel, Shares } from './layout.js'
import { ReasonLink } from './reasons.js'

const STAGES: Record<Stage, { label: string; tone: string }> = {
  migrated: { label: 'Migrated', tone: 'good' },
  'cutting-over': { label: 'Cutting over', tone: 'warn' },
  'rolled-back': { label: 'Rolled back', tone: 'bad' },
  ready: { label: 'Ready to move', tone: 'info' },
  shadowing: { label: 'Shadowing', tone: 'muted' },
  legacy: { label: 'Legacy only', tone: 'muted' },
}
const ALL_STAGES = Object.keys(STAGES) as Stage[]
const STICKY = { '': 'Nothing: draw each request by lot', cookie: 'A cookie', header: 'A header' }

export function StageBadge({ stage, share }: { stage: Stage; share: number }): ReactNode {
  const { label, tone } = STAGES[stage]
  if (tone === 'muted') return <span className="muted">{label}</span>
  return <Badge tone={tone}>{stage === 'cutting-over' ? `${toPercent(share)}% moved` : label}</Badge>
}

export function MigrationPanel({ stages }: Pick<Overview, 'stages'>): ReactNode {
  const all = ALL_STAGES.reduce((sum, stage) => sum + stages[stage], 0)
  const progress = (
    <span className="muted">
      <b>{numberText(stages.migrated)}</b> of {counted(all, 'API')} served wholly by the candidate
    </span>
  )
  return (
    <Panel title="Migration" actions={progress}>
      <div className="standing">
        <Shares parts={ALL_STAGES.map((stage) => ({ ...STAGES[stage], count: stages[stage] }))} />
        <ul className="stages">
          {ALL_STAGES.map((stage) => (
            <li key={stage}>
              <i className={STAGES[stage].tone} />
              {STAGES[stage].label} <b>{numberText(stages[stage])}</b>
            </li>
          ))}
        </ul>
      </div>
    </Panel>
  )
}

export function CutoverPanel({ api }: { api: ApiDetail }): ReactNode {
  const { stage, rolledBack, reasons, settings } = api
  const countOf = (reason: Reason): ReactNode => (
    <ReasonLink reason={reason}>{numberText(reasons[reason] ?? 0)}</ReasonLink>
  )
  const { share, override, stickyBy } = settings.cutover
  const [sticky] = Object.entries(stickyBy ?? {})
  // No revision: going back must not fail because someone changed something else.
  const back = (): Promise<unknown> =>
    change({ method: 'PATCH', path: `/apis/${api.id}`, body: { cutover: { share: 0 } } })
  const actions = (
    <>
      {share > 0 && <Action run={back}>Back to legacy</Action>}
      <CutoverButton api={api} />
    </>
  )
  return (
    <Panel title="Cutover" actions={actions}>
      <div className="prose">
        <p className="row statement">
          {STAGES[stage].tone !== 'muted' && <StageBadge stage={stage} share={share} />}
          {share > 0 ? `The candidate serves ${toPercent(share)}% of the requests.` : 'Legacy serves every request.'}
          {rolledBack &&
            ` On ${momentText(rolledBack.at)} it was rolled back from ${toPercent(rolledBack.share)}%, because the candidate ${ROLLBACK_WORDS[rolledBack.cause]}. ${rolledBack.detail ?? ''}`}
        </p>
        {override && share > 0 && <p className="muted">Raised with the reason: {override}</p>}
      </div>
      {(share > 0 || rolledBack) && (
        <Facts
          className="figures"
          facts={{
            'Sticky by': sticky ? sticky.join(' ') : 'nothing',
            'Served, not compared': countOf('cutover'),
            'Fell back to legacy': countOf('fell-back'),
            Failed: countOf('cutover-failed'),
          }}
        />
      )}
    </Panel>
  )
}

function CutoverButton({ api }: { api: ApiDetail }): ReactNode {
  const {
    share,
    stickyBy,
    compare,
    maxErrorRate = DEFAULT_MAX_ERROR_RATE,
    maxLatencyMs = DEFAULT_MAX_LATENCY_MS,
  } = api.settings.cutover
  const [stickyKind = '', stickyName] = Object.entries(stickyBy ?? {})[0] ?? []
  function submit(fields: Fields, { id, revision }: ApiDetail): Promise<unknown> {
    const cutover = {
      share: fromPercent(fields.share ?? ''),
      stickyBy: fields.sticky ? { [fields.sticky]: fields.stickyName } : null,
      compare: fields.compare !== undefined,
      maxErrorRate: fromPercent(fields.errors ?? ''),
      maxLatencyMs: Number(fields.latency),
      override: fields.override,
    }
    return change({ method: 'PATCH', path: `/apis/${id}`, body: { cutover }, revision })
  }
  return (
    <DialogButton
      label="Set share"
      title="Serve this API from the candidate"
      verb="Apply"
      subject={api}
      submit={submit}
    >
      <PercentField label="Share of requests (%)" name="share" share={share} />
      <div className="fields">
        <Choice label="Keep a user on one side by" name="sticky" options={STICKY} defaultValue={stickyKind} />
        <Field label="Its name" name="stickyName" className="mono" defaultValue={stickyName} />
      </div>
      <div className="fields">
        <PercentField
          label="Roll back past (% of requests)"
          name="errors"
          min={0.1}
          share={maxErrorRate}
          hint="Those that fail, are slow or mismatch, or are refused beyond legacy's share."
        />
        <NumberField label="Slow means over (ms)" name="latency" min={1} defaultValue={maxLatencyMs} />
      </div>
      <Tick label="Keep comparing: replay the reads that it serves to legacy" name="compare" defaultChecked={compare} />
      {api.readiness.state !== 'ready' && (
        <Field
          label="Reason to override"
          name="override"
          hint="This API is not ready, so a higher share needs one. It goes into the audit log."
        />
      )}
    </DialogButton>
  )
}
