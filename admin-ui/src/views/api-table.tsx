import { type ReactNode, useState } from 'react'
import { Link } from 'wouter'
import { comparedIn, numberText, shareText } from '../../../packages/report/wording.js'
import type { Overview } from '../../../packages/store/verdicts/read-overview.js'
import { change } from '../client.js'
import { latencyText, toPercent } from '../format.js'
import { Sparkline } from '../parts/charts.js'
import { StageBadge } from '../parts/cutover.js'
import { Choice, Dialog, Toggle } from '../parts/forms.js'
import { ApiName, Badge, Table } from '../parts/layout.js'
import { ReadinessBadge } from '../parts/readiness.js'

type Listed = Overview['apis'][number]
const FIGURES = ['Compared', 'Match rate', 'Findings', 'Legacy p50 / p99', 'Candidate p50 / p99']

export function ApiTable({ apis }: { apis: Listed[] }): ReactNode {
  return (
    <Table label="APIs" columns={['Verify', 'API', 'Readiness', 'Stage', 'Verdicts', ...FIGURES]} figures={FIGURES}>
      {apis.map((api) => {
        const { counts, steps, latencyMs } = api.timeline
        return (
          <tr key={api.id}>
            <td className="slim">
              <ModeSwitch api={api} />
            </td>
            <td className="name">
              <div className="row">
                <Link className="plain" href={`/apis/${api.id}`}>
                  <ApiName name={api.name} />
                </Link>
                {api.mode === 'write' && <Badge>write</Badge>}
                {api.ratio < 1 && <Badge title="The share of requests that is verified">{toPercent(api.ratio)}%</Badge>}
              </div>
            </td>
            <td>
              <ReadinessBadge readiness={api.readiness} />
            </td>
            <td className="stage">
              <StageBadge stage={api.stage} share={api.share} />
            </td>
            <td>
              <Sparkline steps={steps} />
            </td>
            <td className="figure">{numberText(comparedIn(counts))}</td>
            <td className={counts.mismatch > 0 ? 'figure bad' : 'figure'}>
              {shareText(counts.match, comparedIn(counts))}
            </td>
            <td className="figure">{api.openFindings || <span className="muted">–</span>}</td>
            {Object.entries(latencyMs).map(([side, { p50, p99 }]) => (
              <td key={side} className="figure">
                {latencyText(p50)} {p99 !== null && <span className="muted">/ {latencyText(p99)}</span>}
              </td>
            ))}
          </tr>
        )
      })}
    </Table>
  )
}

/** One click never replays a request that may change data: the operator has to say what it is. */
function ModeSwitch({ api }: { api: Listed }): ReactNode {
  const [asking, setAsking] = useState(false)
  const setMode = (mode: string | undefined, { id, revision }: Listed): Promise<unknown> =>
    change({ method: 'PATCH', path: `/apis/${id}`, body: { mode }, revision })
  const isSafe = /^(GET|HEAD) /.test(api.name)
  return (
    <>
      <Toggle
        label={`Verify ${api.name}`}
        on={api.mode !== 'off'}
        run={async (on) => (on && !isSafe ? setAsking(true) : setMode(on ? 'read' : 'off', api))}
      />
      {asking && (
        <Dialog
          title={`Verify ${api.name}`}
          verb="Switch on"
          subject={api}
          submit={({ mode }, seen) => setMode(mode, seen)}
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
