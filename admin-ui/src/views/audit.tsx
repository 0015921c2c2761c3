import type { ReactNode } from 'react'
import { Link } from 'wouter'
import { visible } from '../../../packages/report/wording.js'
import type { AuditEntry } from '../../../packages/store/access/audit.js'
import { momentText } from '../format.js'
import { Empty, Page, useChoice } from '../parts/layout.js'
import { type Columns, List, Paged } from '../parts/tables.js'

const NO_ENTRIES = <Empty title="Nothing has been changed" />
const COLUMNS: Columns<AuditEntry> = {
  When: ['whole', ({ at }) => momentText(at)],
  Who: ['whole', ({ by }) => by],
  Action: ['whole', ({ action }) => action],
  Of: ['name', ({ target }) => target],
  'Before and after': ['name', changesIn],
}

export function AuditView(): ReactNode {
  const [api] = useChoice<string>('api', '')
  return (
    <Page
      title="Audit log"
      below={
        api ? (
          <>
            The changes to one API. <Link href="/audit">Show all</Link>
          </>
        ) : (
          'Every change, with who made it.'
        )
      }
    >
      <div className="panel">
        <Paged<{ entries: AuditEntry[] }> path="/audit" filter={api ? { api } : {}} empty={NO_ENTRIES}>
          {({ entries }) => <List label="Audit log" rows={entries} columns={COLUMNS} rowClass={() => 'tall'} />}
        </Paged>
      </div>
    </Page>
  )
}

/** Of a list, only the items that went or came. */
function changesIn({ before, after }: AuditEntry): ReactNode {
  return Object.keys({ ...before, ...after }).map((name) => {
    const [old = [], now = []] = [before?.[name], after?.[name]].map((value) =>
      value === undefined ? [] : [value].flat().map((item) => visible(JSON.stringify(item))),
    )
    return (
      <div key={name} className="row change">
        <span className="muted">{name}</span>
        {old.map((item) => !now.includes(item) && <del key={item}>{item}</del>)}
        {now.map((item) => !old.includes(item) && <ins key={item}>{item}</ins>)}
      </div>
    )
  })
}
