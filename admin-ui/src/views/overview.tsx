import { type ReactNode, useContext } from 'react'
import { Link } from 'wouter'
import type { Readiness } from '../../../packages/report/readiness.js'
import { comparedIn, counted, numberText, shareText } from '../../../packages/report/wording.js'
import type { CauseView } from '../../../packages/store/verdicts/read-causes.js'
import type { Overview } from '../../../packages/store/verdicts/read-overview.js'
import { SessionContext, useCreate, useLive } from '../client.js'
import { useRange, VerdictChart } from '../parts/charts.js'
import { MigrationPanel } from '../parts/cutover.js'
import { CauseList } from '../parts/findings.js'
import { DialogButton, Field } from '../parts/forms.js'
import { PipelinePanel } from '../parts/health.js'
import { Empty, Loaded, Page, Panel, Shares, useChoice } from '../parts/layout.js'
import { STATES } from '../parts/readiness.js'
import { PAGE_SIZE, Pager, useOffset } from '../parts/tables.js'
import { ApiTable } from './api-table.js'

type State = Readiness['state']
const ALL_STATES = Object.keys(STATES) as State[]

export function OverviewView(): ReactNode {
  const [range, rangeTabs] = useRange()
  const [search, setSearch] = useChoice<string>('search', '')
  const [state, setState] = useChoice<State | ''>('state', '', ALL_STATES)
  const [order, setOrder] = useChoice<string>('order', 'urgency', ['urgency', 'name'])
  const filter = new URLSearchParams({
    range,
    search,
    order,
    limit: `${PAGE_SIZE}`,
    offset: `${useOffset()}`,
    ...(state && { state }),
  })
  return (
    <Page title="Overview" actions={rangeTabs}>
      <Loaded query={useLive<Overview>(`/overview?${filter}`)}>
        {({ states, stages, totals, start, stepMs, apis, total }) => {
          const compared = comparedIn(totals.counts)
          const hasTraffic =
            Object.values(totals.counts).some(Boolean) ||
            ALL_STATES.some((each) => each !== 'untested' && states[each] > 0)
          return (
            <>
              {!hasTraffic && <FirstSteps />}
              <div className="columns top">
                <ReadinessPanel states={states} chosen={state} choose={setState} />
                <Panel
                  title="Verdicts"
                  actions={
                    <span className="muted">
                      <b>{shareText(totals.counts.match, compared)}</b> of {counted(compared, 'comparison')} match
                    </span>
                  }
                >
                  <VerdictChart steps={totals.steps} start={Date.parse(start)} stepMs={stepMs} />
                </Panel>
                <PipelinePanel />
              </div>
              <FixFirst />
              {hasTraffic && <MigrationPanel stages={stages} />}
              <Panel
                title="APIs"
                actions={
                  <>
                    {state && (
                      <button type="button" onClick={() => setState('')}>
                        {STATES[state].label} only ✕
                      </button>
                    )}
                    <input
                      type="search"
                      aria-label="Filter APIs"
                      placeholder="Filter by name"
                      defaultValue={search}
                      onChange={({ target }) => setSearch(target.value)}
                    />
                    <select aria-label="Order" value={order} onChange={({ target }) => setOrder(target.value)}>
                      <option value="urgency">Most urgent first</option>
                      <option value="name">By name</option>
                    </select>
                    <DeclareButton />
                  </>
                }
              >
                {apis.length > 0 ? (
                  <ApiTable apis={apis} />
                ) : (
                  <Empty title={search || state ? 'No API fits this filter' : 'No APIs yet'}>
                    APIs are discovered from traffic, or declared.
                  </Empty>
                )}
                <Pager total={total} />
              </Panel>
            </>
          )
        }}
      </Loaded>
    </Page>
  )
}

function ReadinessPanel({
  states,
  chosen,
  choose,
}: {
  states: Overview['states']
  chosen: string
  choose(state: State | ''): void
}): ReactNode {
  const all = ALL_STATES.reduce((sum, state) => sum + states[state], 0)
  return (
    <Panel title="Readiness">
      <div className="standing">
        <p>
          <b className="large">{numberText(states.ready)}</b>{' '}
          <span className="muted">of {counted(all, 'API')} ready</span>
        </p>
        <Shares parts={ALL_STATES.map((state) => ({ ...STATES[state], count: states[state] }))} />
        <div className="states">
          {ALL_STATES.map((state) => (
            <button
              key={state}
              type="button"
              className="quiet"
              aria-pressed={chosen === state}
              onClick={() => choose(chosen === state ? '' : state)}
            >
              <i className={STATES[state].tone} />
              {STATES[state].label} <b>{numberText(states[state])}</b>
            </button>
          ))}
        </div>
      </div>
    </Panel>
  )
}

function FixFirst(): ReactNode {
  const { data } = useLive<{ total: number; causes: CauseView[] }>('/causes?limit=4')
  const causes = data?.causes.filter(({ noise }) => !noise) ?? []
  if (!data || causes.length === 0) return null
  return (
    <Panel title="Fix first" actions={<Link href="/causes">All causes ({numberText(data.total)})</Link>}>
      <CauseList causes={causes} brief />
    </Panel>
  )
}

function FirstSteps(): ReactNode {
  const { gateway = 'http://YOUR-GATEWAY' } = useContext(SessionContext)
  return (
    <Panel title="Send some traffic">
      <div className="prose">
        <p>
          Nothing has come through yet. Point a client at the gateway instead of legacy. It gets legacy's answer, and
          each read is compared with the candidate's.
        </p>
        <pre>curl {gateway}/any/path/of/legacy</pre>
        <p className="muted">An API appears below within seconds of its first request. If it is off, switch it on.</p>
      </div>
    </Panel>
  )
}

function DeclareButton(): ReactNode {
  const create = useCreate()
  return (
    <DialogButton
      label="Declare API"
      title="Declare an API"
      verb="Declare"
      subject={null}
      submit={({ name }) => create('/apis', { name })}
    >
      <Field
        label="Method and path template"
        name="name"
        className="mono"
        placeholder="GET /accounts/:id"
        required
        hint="A GET, HEAD or GraphQL query is verified at once. All else starts off."
      />
    </DialogButton>
  )
}
