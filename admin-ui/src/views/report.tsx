import { type ReactNode, useState } from 'react'
import { Link } from 'wouter'
import type { Block, Cell } from '../../../packages/report/document.js'
import { cellText, isNumeric, numberText } from '../../../packages/report/wording.js'
import type { ReportView } from '../../../services/admin/reports/routes.js'
import { download, useOnce } from '../client.js'
import { Action } from '../parts/forms.js'
import { Facts, Loaded, Page, Panel } from '../parts/layout.js'
import { PAGE_SIZE, Table } from '../parts/tables.js'

const FORMATS = { html: 'HTML', md: 'Markdown', json: 'JSON', csv: 'CSV' }

export function ReportPage({ id }: { id: string }): ReactNode {
  const downloads = Object.entries(FORMATS).map(([format, label]) => (
    <Action
      key={format}
      reads
      aria-label={`Download ${label}`}
      run={() => download(`/reports/${id}/download?format=${format}`)}
    >
      ↓ {label}
    </Action>
  ))
  return (
    <Loaded query={useOnce<ReportView>(`/reports/${id}`)}>
      {({ document: { title, subtitle, sections } }) => (
        <Page title={title} above={<Link href="/reports">Reports</Link>} below={subtitle} actions={downloads}>
          {sections.map((section) => (
            <Panel key={section.title} title={section.title}>
              {[...section.blocks.entries()].map(([nth, block]) => (
                <BlockView key={nth} label={section.title} block={block} />
              ))}
            </Panel>
          ))}
        </Page>
      )}
    </Loaded>
  )
}

function BlockView({ label, block }: { label: string; block: Block }): ReactNode {
  const [limit, setLimit] = useState(PAGE_SIZE)
  if (block.type === 'paragraph') return <p className="prose">{cellView(block)}</p>
  if (block.type === 'figures')
    return (
      <Facts
        className="figures"
        facts={Object.fromEntries(block.figures.map((figure) => [figure.label, cellView(figure.value)]))}
      />
    )
  const { columns, rows } = block
  const figures = columns.filter((_, column) => isNumeric(rows, column))
  return (
    <>
      <Table label={label} columns={columns} figures={figures}>
        {[...rows.slice(0, limit).entries()].map(([nth, row]) => (
          <tr key={nth}>
            {columns.map((column, index) => (
              <td key={column} className={figures.includes(column) ? 'figure' : undefined}>
                {cellView(row[index] ?? '')}
              </td>
            ))}
          </tr>
        ))}
      </Table>
      {rows.length > limit && (
        <footer className="pager">
          <button type="button" onClick={() => setLimit(limit + 4 * PAGE_SIZE)}>
            Show more of {numberText(rows.length - limit)}
          </button>
        </footer>
      )}
    </>
  )
}

function cellView(cell: Cell): ReactNode {
  if (typeof cell !== 'object') return cell === 0 ? <span className="muted">0</span> : cellText(cell)
  const Tag = cell.code ? 'code' : 'span'
  return <Tag className={cell.tone}>{cellText(cell)}</Tag>
}
