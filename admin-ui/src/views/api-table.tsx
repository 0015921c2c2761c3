import { type ReactNode, useState } from 'react'
import { comparedIn, numberText, shareText } from '../../../packages/report/wording.js'
import type { Overview } from '../../../packages/store/verdicts/read-overview.js'
import { change } from '../client.js'
import { latencyText, toPercent } from '../format.js'
import { type Latencies, Sparkline } from '../parts/charts.js'
import { StageBadge } from '../parts/cutover.js'
import { Choice, Dialog, Toggle } from '../parts/forms.js'
import { ApiLink, Badge } from '../parts/layout.js'
import { ReadinessBadge } from '../parts/readiness.js'
import { byId, type Columns, List } from '../parts/tables.js'

type Listed = Overview['apis'][number]

const COLUMNS: Columns<Listed> = {
  Verify: ['slim', (api) => <VerifySwitch api={api} />],
  API: ['name', nameOf],
  Readiness: ({ readiness }) => <ReadinessBadge readiness={readiness} />,
  Stage: ['stage', ({ stage, share }) => <StageBadge stage={stage} share={share} />],
  Verdicts: ({ timeline }) => <Sparkline steps={timeline.steps} />,
  Compared: ['figure', ({ timeline }) => numberText(comparedIn(timeline.counts))],
  'Match rate': ['figure', matchRateOf],
  Findings: ['figure', ({ openFindings }) => openFindings || <span className="muted">–</span>],
  'Legacy p50 / p99': ['figure', ({ timeline }) => latencyOf(timeline.latencyMs.legacy)],
  'Candidate p50 / p99': ['figure', ({ timeline }) => latencyOf(timeline.latencyMs.candidate)],
}

export function ApiTable({ apis }: { apis: Listed[] }): ReactNode {
  return <List label="APIs" rows={apis} columns={COLUMNS} keyOf={byId} />
}

function nameOf({ id, name, mode, ratio, offBecause }: Listed): ReactNode {
  return (
    <div className="row">
      <ApiLink href={`/apis/${id}`} name={name} />
      {mode === 'write' && <Badge>write</Badge>}
      {offBecause && <Badge title={offBecause}>may write</Badge>}
      {ratio < 1 && <Badge title="The share of requests that is verified">{toPercent(ratio)}%</Badge>}
    </div>
  )
}

function matchRateOf({ timeline: { counts } }: Listed): ReactNode {
  return <span className={counts.mismatch > 0 ? 'bad' : undefined}>{shareText(counts.match, comparedIn(counts))}</span>
}

function latencyOf({ p50, p99 }: Latencies['legacy']): ReactNode {
  return (
    <>
      {latencyText(p50)} {p99 !== null && <span className="muted">/ {latencyText(p99)}</span>}
    </>
  )
}

/** One click never replays a request that may change data: the operator has to say what it is. */
function VerifySwitch({ api }: { api: Listed }): ReactNode {
  const [asking, setAsking] = useState(false)
  const save = (body: object, { id, revision }: Listed): Promise<unknown> =>
    change({ method: 'PATCH', path: `/apis/${id}`, body, revision })
  async function flip(verify: boolean): Promise<unknown> {
    if (api.mode !== 'off') return save({ verify }, api)
    return /^(GET|HEAD) \S+$/.test(api.name) && !api.offBecause ? save({ mode: 'read', verify }, api) : setAsking(true)
  }
  return (
    <>
      <Toggle label={`Verify ${api.name}`} on={api.verify} run={flip} />
      {asking && (
        <Dialog
          title={`Verify ${api.name}`}
          verb="Switch on"
          subject={api}
          submit={({ mode }, seen) => save({ mode, verify: true }, seen)}
          closed={() => setAsking(false)}
        >
          <Choice
            label="What does it do?"
            name="mode"
            options={{ write: 'It writes: rehearse it, and roll back', read: 'It only reads: replay it' }}
            hint="A replay really runs on the candidate. If it changes data, the change happens twice."
          />
        </Dialog>
      )}
    </>
  )
}
