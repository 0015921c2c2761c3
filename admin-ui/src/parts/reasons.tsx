import { Fragment, type ReactNode } from 'react'
import { Link } from 'wouter'
import { numberText } from '../../../packages/report/wording.js'

/** A link to what a reason means and what to do about it. Its text is the reason's code, unless it has children. */
export function ReasonLink({ reason, children = reason }: { reason: string; children?: ReactNode }): ReactNode {
  return <Link href={`/reasons#${reason}`}>{children}</Link>
}

export function ReasonCounts({ counts }: { counts: [reason: string, count: number][] }): ReactNode {
  return counts.map(([reason, count], index) => (
    <Fragment key={reason}>
      {index > 0 && ', '}
      {numberText(count)} <ReasonLink reason={reason} />
    </Fragment>
  ))
}
