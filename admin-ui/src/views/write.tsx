import type { ReactNode } from 'react'
import { stepText } from '../../../packages/model/paths/path.js'
import type { Difference } from '../../../packages/model/verdicts/difference.js'
import type { KeptWrite } from '../../../packages/model/verdicts/example.js'
import type { Unfollowed } from '../../../packages/model/writes/row-change.js'
import { counted, visible } from '../../../packages/report/wording.js'
import { Badge, Empty, Panel, Scroller } from '../parts/layout.js'
import { ReasonLink } from '../parts/reasons.js'
import { type Columns, List, Table } from '../parts/tables.js'

const MAX_VALUE_LENGTH = 300

const WHY_UNFOLLOWED: Record<string, string> = {
  table: 'It is written by a trigger, a cascade, a routine or through a view. The row journal sees such writes.',
  trigger: 'Only the row journal sees what a trigger writes.',
  cascade: 'A foreign key writes there, further than can be followed.',
  routine: 'Only the row journal sees what a routine writes.',
  unreadable: "The verifier's role or the candidate's cannot read all of this table. Grant it SELECT.",
  'too-large': 'Its rows could only be found by a scan, and it is too large for one.',
  deferred: 'The candidate writes there after it has answered, as from a timer, when the rehearsal is over.',
  'not-journaled': 'The row journal does not cover it. Run understudy journal install again.',
  'journal-lapsed': "The row journal had stopped logging, or was pruned, before legacy's write was read.",
  database: 'The candidate used no database, or another than the verifier.',
} satisfies Record<Unfollowed['kind'], string>

const UNFOLLOWED: Columns<KeptWrite['unfollowed'][number]> = {
  Name: ({ name }) => <code>{name}</code>,
  Why: ({ kind }) => WHY_UNFOLLOWED[kind],
}
const CALLS: Columns<KeptWrite['outbound'][number]> = {
  Call: ({ method, url }) => <code>{`${method} ${url}`}</code>,
  Outcome: ({ outcome }) => <Badge tone={outcome === 'allowed' ? 'warn' : 'muted'}>{outcome}</Badge>,
  Body: ({ body }) => <code>{body?.slice(0, MAX_VALUE_LENGTH)}</code>,
}

type KeptRow = KeptWrite['rows'][number]

export function WritePanels({ write, differences }: { write: KeptWrite; differences: Difference[] }): ReactNode {
  const { rows, moreRows, statements, outbound, unfollowed, journal, inconclusive } = write
  return (
    <>
      <Panel
        title="Rows"
        actions={
          <span className="muted">
            {journal
              ? "Legacy's changes are from the row journal"
              : 'No row journal: a row that only legacy wrote would not show'}
          </span>
        }
      >
        {inconclusive && (
          <p className="muted footnote">
            This write was inconclusive (<ReasonLink reason={inconclusive}>{inconclusive}</ReasonLink>), so it is not
            counted as a mismatch.
          </p>
        )}
        {rows.length === 0 && <Empty title="No changed row was seen" />}
        {rows.map((row) => (
          <RowTable key={row.at} row={row} differences={differences} />
        ))}
        {moreRows > 0 && (
          <p className="muted footnote">{counted(moreRows, 'more row was', 'more rows were')} compared and not kept.</p>
        )}
      </Panel>
      {unfollowed.length > 0 && (
        <Panel title="What could not be followed">
          <List label="What could not be followed" rows={unfollowed} columns={UNFOLLOWED} />
        </Panel>
      )}
      <Panel title="The candidate's SQL">
        {statements.length === 0 ? (
          <Empty title="The candidate wrote nothing" />
        ) : (
          <Scroller label="SQL statements">
            <pre>{statements.join(';\n')}</pre>
          </Scroller>
        )}
      </Panel>
      {outbound.length > 0 && (
        <Panel title="The candidate's outbound calls">
          <List label="Outbound calls" rows={outbound} columns={CALLS} />
        </Panel>
      )}
    </>
  )
}

/** One row of the database as it was, and as each side left it. */
function RowTable({ row, differences }: { row: KeptRow; differences: Difference[] }): ReactNode {
  const { at, table, key, before, legacy, candidate } = row
  const columns = Object.keys({ ...key, ...before, ...legacy, ...candidate })
  const differsAt = (path: string): boolean =>
    differences.some((each) => each.at.startsWith(path) && /^($|[.[ ])/.test(each.at.slice(path.length)))
  const wholly = differences.some((each) => each.at === at)
  const note = !differsAt(at)
    ? undefined
    : candidate === undefined
      ? 'the candidate did not write it'
      : legacy === undefined
        ? 'only the candidate wrote it'
        : 'differs'

  function side(name: string, values: KeptRow['legacy'], mark?: 'del' | 'ins'): ReactNode {
    const absence = values === null ? 'deleted' : before ? 'left untouched' : 'not inserted'
    return (
      <tr>
        <th scope="row">{name}</th>
        {!values && (
          <td colSpan={columns.length} className={wholly ? mark : 'muted'}>
            {absence}
          </td>
        )}
        {values &&
          columns.map((column) => {
            const value = values[column]
            const differs = differsAt(at + stepText(column)) || (wholly && value !== before?.[column])
            const isQuiet =
              !mark || value === before?.[column] || (legacy && candidate && legacy[column] !== candidate[column])
            return (
              <td key={column} className={(differs && mark) || (isQuiet ? 'muted' : undefined)}>
                {value === null ? <i>NULL</i> : <code>{visible(value?.slice(0, MAX_VALUE_LENGTH) ?? '')}</code>}
              </td>
            )
          })}
      </tr>
    )
  }
  return (
    <div className="changed-row">
      <h3 className="row">
        <code>{table}</code>
        <code className="muted">
          {Object.entries(key)
            .map(([column, value]) => `${column} = ${value}`)
            .join(', ')}
        </code>
        <Badge tone={note ? 'bad' : 'good'}>{note ?? 'agrees'}</Badge>
      </h3>
      <Table label={`Row of ${table}`} columns={['Version', ...columns]}>
        {before && side('Before', before)}
        {side('Legacy', legacy, 'del')}
        {side('Candidate', candidate, 'ins')}
      </Table>
    </div>
  )
}
