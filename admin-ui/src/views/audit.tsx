import type { ReactNode } from 'react'
import { Link } from 'wouter'
import { visible } from '../../../packages/report/wording.js'
import type { AuditEntry } from '../../../packages/store/access/audit.js'
import { useLive } from '../client.js'
import { momentText } from '../format.js'
import { Empty, Loaded, PAGE_SIZE, Page, Pager, Table, useChoice, useOffset } from '../parts/layout.js'

export function AuditView(): ReactNode {
  const [api] = useChoice<string>('api', '')
  const filter = new URLSearchParams({ limit: `${PAGE_SIZE}`, offset: `${useOffset()}`, ...(api && { api }) })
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
        <Loaded query={useLive<{ total: number; entries: AuditEntry[] }>(`/audit?${filter}`)}>
          {({ total, entries }) =>
            total === 0 ? (
              <Empty title="Nothing has been changed" />
            ) : (
              <>
                <Table label="Audit log" columns={['When', 'Who', 'Action', 'Of', 'Before and after']}>
                  {entries.map((entry) => (
                    <tr key={entry.id} className="tall">
                      <td className="whole">{momentText(entry.at)}</td>
                      <td className="whole">{entry.by}</td>
                      <td className="whole">{entry.action}</td>
                      <td className="name">{entry.target}</td>
                      <td className="name">
                        {Object.keys({ ...entry.before, ...entry.after }).map((key) => (
                          <Changed key={key} name={key} before={entry.before?.[key]} after={entry.after?.[key]} />
                        ))}
                      </td>
                    </tr>
                  ))}
                </Table>
                <Pager total={total} />
              </>
            )
          }
        </Loaded>
      </div>
    </Page>
  )
}

/** Of a list, only the items that went or came. */
function Changed({ name, before, after }: { name: string; before: unknown; after: unknown }): ReactNode {
  const [old = [], now = []] = [before, after].map((value) =>
    value === undefined ? [] : [value].flat().map((item) => visible(JSON.stringify(item))),
  )
  return (
    <div className="row change">
      <span className="muted">{name}</span>
      {old
        .filter((item) => !now.includes(item))
        .map((item) => (
          <del key={item}>{item}</del>
        ))}
      {now
        .filter((item) => !old.includes(item))
        .map((item) => (
          <ins key={item}>{item}</ins>
        ))}
    </div>
  )
}
