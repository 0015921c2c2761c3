import { type ReactNode, useContext } from 'react'
import type { Difference } from '../../../packages/model/verdicts/difference.js'
import { counted, visible } from '../../../packages/report/wording.js'
import type { Finding } from '../../../packages/store/verdicts/read-findings.js'
import type { ExampleView } from '../../../services/admin/findings/routes.js'
import type { Rerun } from '../../../services/admin/findings/run-again.js'
import { call, SessionContext, useAction, useOnce } from '../client.js'
import { curlOf } from '../curl.js'
import { SideBySide } from '../diff/side-by-side.js'
import { latencyText, momentText } from '../format.js'
import { CopyButton, Failure, Field, type Fields, onSubmit } from '../parts/forms.js'
import { Facts, Loaded, Panel, Scroller } from '../parts/layout.js'
import { ReasonLink } from '../parts/reasons.js'
import { type Columns, List } from '../parts/tables.js'
import { WritePanels } from './write.js'

const MAX_LISTED = 12
const MAX_VALUE_LENGTH = 300
const MAX_BODY_SHOWN = 5000

export function ExamplePanels({ finding, id }: { finding: Finding; id: string }): ReactNode {
  const path = `/findings/${finding.id}/examples/${id}`
  return (
    <Loaded query={useOnce<ExampleView>(path)}>
      {(example) => {
        const { request, write } = example
        return (
          <>
            <Panel title="Differences">
              <Differences differences={example.differences} place={finding.place} />
            </Panel>
            {write && <WritePanels write={write} differences={example.differences} />}
            <Panel
              title="Responses"
              actions={<span className="muted">Dimmed: covered by a rule or a waiver, or never compared</span>}
            >
              <SideBySide sides={example} />
            </Panel>
            <div className="columns wide-first loose">
              <Panel title="Request" actions={<CopyButton text={() => curlOf(request)} />}>
                <Scroller label="The request as a curl command">
                  <pre>{curlOf({ ...request, body: request.body.slice(0, MAX_BODY_SHOWN) })}</pre>
                </Scroller>
                <p className="muted footnote">
                  Set BASE_URL, and fill in the masked values in square brackets.
                  {request.body.length > MAX_BODY_SHOWN && ' The body is cut short here; Copy takes all of it.'}
                  {write && ' This command is no rehearsal: it really writes.'}
                </p>
              </Panel>
              <div className="stack">
                <Panel title="This exchange">
                  <Facts
                    facts={{
                      At: momentText(example.at),
                      'Trace id': example.traceId && <code>{example.traceId}</code>,
                      Build: <code>{example.build || 'unnamed'}</code>,
                      'Replayed after': write ? undefined : latencyText(example.delayMs),
                      'On a retry': example.intermittent ? (
                        <ReasonLink reason="intermittent">the candidate agreed</ReasonLink>
                      ) : undefined,
                    }}
                  />
                </Panel>
                {!write && <RunAgain path={path} place={finding.place} />}
              </div>
            </div>
          </>
        )
      }}
    </Loaded>
  )
}

const DIFFERENCES: Columns<Difference> = {
  At: ({ at }) => <code>{at}</code>,
  Kind: ({ kind, contrast }) => (
    <>
      {kind}
      {contrast && <div className="muted">Masked: {contrast}</div>}
    </>
  ),
  Legacy: ({ legacy }) => shown(legacy),
  Candidate: ({ candidate }) => shown(candidate),
}

function shown(json: string | undefined): ReactNode {
  if (json === undefined) return <span className="muted">nothing</span>
  return <code>{visible(json.slice(0, MAX_VALUE_LENGTH)) + (json.length > MAX_VALUE_LENGTH ? '…' : '')}</code>
}

/** Those at `place` come first. */
function Differences({ differences, place }: { differences: Difference[]; place: string }): ReactNode {
  const sorted = differences.toSorted((a, b) => Number(b.place === place) - Number(a.place === place))
  const rowClass = (difference: Difference): string | undefined => (difference.place === place ? 'own' : undefined)
  return (
    <>
      <List label="Differences" rows={sorted.slice(0, MAX_LISTED)} columns={DIFFERENCES} rowClass={rowClass} />
      {sorted.length > MAX_LISTED && (
        <p className="muted footnote">And {counted(sorted.length - MAX_LISTED, 'more difference')}.</p>
      )}
    </>
  )
}

function RunAgain({ path, place }: { path: string; place: string }): ReactNode {
  const { role, canRunAgain } = useContext(SessionContext)
  const action = useAction(({ authorization, cookie }: Fields) =>
    call<Rerun>({ method: 'POST', path: `${path}/run`, body: { headers: { authorization, cookie } } }),
  )
  if (role !== 'operator') return null
  if (!canRunAgain)
    return (
      <Panel title="Run again">
        <p className="prose muted">Start the admin role with --candidate to send reads from here.</p>
      </Panel>
    )
  const { data: rerun } = action
  return (
    <Panel title="Run again">
      <form className="editor" onSubmit={onSubmit(action.mutate)}>
        <p className="muted">
          Asks the candidate now, and compares with legacy's kept answer. Credentials are kept only masked, so give any
          that it needs.
        </p>
        <div className="fields">
          <Field label="Authorization" name="authorization" type="password" autoComplete="new-password" />
          <Field label="Cookie" name="cookie" type="password" autoComplete="new-password" />
        </div>
        <Failure error={action.error} />
        <div className="row">
          <button type="submit" aria-busy={action.isPending}>
            Run again
          </button>
          <span role="status">
            {rerun?.result === 'gone' && <b className="good">This difference is gone</b>}
            {rerun?.result === 'recurs' && <b className="bad">It still differs</b>}
            {rerun?.result === 'other-status' && <b className="warn">The candidate answered {rerun.status}</b>}
            {rerun?.build && <span className="muted"> on build {rerun.build}</span>}
          </span>
        </div>
        {rerun && rerun.omitted.length > 0 && <p className="muted">Sent without {rerun.omitted.join(', ')}.</p>}
      </form>
      {rerun && rerun.differences.length > 0 && <Differences differences={rerun.differences} place={place} />}
    </Panel>
  )
}
