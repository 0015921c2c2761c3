import type { Key, ReactNode } from 'react'
import { numberText } from '../../../packages/report/wording.js'
import { useLive } from '../client.js'
import { Loaded, Scroller, useChoice } from './layout.js'

export const PAGE_SIZE = 50

interface TableProps {
  label: string
  columns: string[]
  figures?: string[]
  children: ReactNode
}

/** The columns that are named in `figures` stand to the right. A column named `Actions` has no visible heading. */
export function Table({ label, columns, figures = [], children }: TableProps): ReactNode {
  return (
    <Scroller label={label}>
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column} scope="col" className={figures.includes(column) ? 'figure' : undefined}>
                <span className={column === 'Actions' ? 'unseen' : undefined}>{column}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </Scroller>
  )
}

/** What each column shows of a row, by its heading. A class for the column's cells may come first. */
export type Columns<T> = Record<string, Cell<T> | [className: string, Cell<T>]>
type Cell<T> = (row: T, index: number) => ReactNode

interface ListProps<T> {
  label: string
  rows: T[]
  columns: Columns<T>
  /** Needed if rows can move while they hold the focus or a dialog. */
  keyOf?(row: T, index: number): Key
  rowClass?(row: T): string | undefined
  /** Shown in place of a table with no rows. */
  empty?: ReactNode
}

/** A table with a row for each of `rows`. The columns of the class `figure` stand to the right. */
export function List<T>({ label, rows, columns, keyOf = (_, nth) => nth, rowClass, empty }: ListProps<T>): ReactNode {
  if (empty && rows.length === 0) return empty
  const all = Object.entries(columns).map(([name, column]) =>
    Array.isArray(column) ? { name, className: column[0], cell: column[1] } : { name, cell: column },
  )
  const figures = all.filter(({ className }) => className === 'figure').map(({ name }) => name)
  return (
    <Table label={label} columns={Object.keys(columns)} figures={figures}>
      {rows.map((row, index) => (
        <tr key={keyOf(row, index)} className={rowClass?.(row)}>
          {all.map(({ name, className, cell }) => (
            <td key={name} className={className}>
              {cell(row, index)}
            </td>
          ))}
        </tr>
      ))}
    </Table>
  )
}

export const byId = ({ id }: { id: Key }): Key => id

export function useOffset(): number {
  return Math.max(0, Math.trunc(Number(useChoice<string>('offset', '0')[0])) || 0)
}

export function Pager({ total, size = PAGE_SIZE }: { total: number; size?: number }): ReactNode {
  const offset = useOffset()
  const [, choose] = useChoice<string>('offset', '0')
  if (total <= size && offset === 0) return null
  return (
    <footer className="pager">
      <span className="muted">
        {numberText(Math.min(offset + 1, total))}–{numberText(Math.min(offset + size, total))} of {numberText(total)}
      </span>
      <button type="button" disabled={offset === 0} onClick={() => choose(`${Math.max(0, offset - size)}`)}>
        Previous
      </button>
      <button type="button" disabled={offset + size >= total} onClick={() => choose(`${offset + size}`)}>
        Next
      </button>
    </footer>
  )
}

interface PagedProps<T> {
  path: string
  filter?: Record<string, string>
  size?: number
  /** Shown if there is nothing on any page. */
  empty: ReactNode
  children(page: T): ReactNode
}

/** The page of a list that the URL asks for, kept up to date, with buttons for the other pages. */
export function Paged<T>({ path, filter, size = PAGE_SIZE, empty, children }: PagedProps<T>): ReactNode {
  const query = new URLSearchParams({ ...filter, limit: `${size}`, offset: `${useOffset()}` })
  return (
    <Loaded query={useLive<T & { total: number }>(`${path}?${query}`)}>
      {(page) => (
        <>
          {page.total === 0 ? empty : children(page)}
          <Pager total={page.total} size={size} />
        </>
      )}
    </Loaded>
  )
}
