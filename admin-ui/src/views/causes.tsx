import type { ReactNode } from 'react'
import { Link } from 'wouter'
import { numberText, shareText, visible } from '../../../packages/report/wording.js'
import type { CauseView as Cause } from '../../../packages/store/verdicts/read-causes.js'
import { useLive } from '../client.js'
import { CauseList, FindingsPanel } from '../parts/findings.js'
import { Ago, Badge, Empty, Facts, Loaded, Page, Panel, Tabs, useChoice } from '../parts/layout.js'
import { Paged } from '../parts/tables.js'

const PAGE_SIZE = 25
const LISTS = { open: 'Open', triaged: 'Triaged' }
const NONE = {
  open: (
    <Empty title="No open causes">
      That is no proof by itself: the <Link href="/">overview</Link> shows how much has been compared.
    </Empty>
  ),
  triaged: <Empty title="Nothing has been triaged" />,
}

export function CausesView(): ReactNode {
  const [list, choose] = useChoice<keyof typeof LISTS>('show', 'open', ['open', 'triaged'])
  const filter = { open: `${list === 'open'}` }
  return (
    <Page
      title="Causes"
      below="Findings that look alike, across APIs. The one that affects the most exchanges comes first."
      actions={<Tabs label="Which causes" options={LISTS} value={list} choose={choose} />}
    >
      <div className="panel">
        <Paged<{ causes: Cause[] }> path="/causes" filter={filter} size={PAGE_SIZE} empty={NONE[list]}>
          {({ causes }) => <CauseList causes={causes} />}
        </Paged>
      </div>
    </Page>
  )
}

export function CauseView({ id }: { id: string }): ReactNode {
  return (
    <Loaded query={useLive<Cause>(`/causes/${id}`)}>
      {(cause) => (
        <Page title={visible(cause.title)} above={<Link href="/causes">Causes</Link>}>
          <Panel title="Pattern">
            <div className="prose">
              {cause.patterns.map(({ text, basis }) => (
                <p key={text} className="row">
                  <Badge tone="pattern">{visible(text)}</Badge>
                  <span className="muted">{basis}</span>
                </p>
              ))}
              {cause.patterns.length === 0 && <p className="muted">The kept examples show no common pattern.</p>}
              {cause.suggested && <p>This looks like representation, not behaviour. Each finding suggests a rule.</p>}
            </div>
            <Facts
              className="figures"
              facts={{
                Exchanges: numberText(cause.count),
                APIs: numberText(cause.apiCount),
                'Share of their comparisons': shareText(Math.min(cause.count, cause.compared), cause.compared),
                'Last seen': <Ago at={cause.lastSeen} />,
              }}
            />
          </Panel>
          <FindingsPanel of="cause" id={id} />
        </Page>
      )}
    </Loaded>
  )
}
