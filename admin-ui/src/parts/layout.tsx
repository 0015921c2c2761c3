import type { UseQueryResult } from '@tanstack/react-query'
import { type PropsWithChildren, type ReactNode, useId } from 'react'
import { Link, useSearchParams } from 'wouter'
import { agoText, momentText } from '../format.js'

interface PageProps {
  title: string
  /** Shown in place of the title. */
  heading?: ReactNode
  above?: ReactNode
  below?: ReactNode
  actions?: ReactNode
  children: ReactNode
}

export function Page({ title, heading = title, above, below, actions, children }: PageProps): ReactNode {
  return (
    <>
      <title>{`${title} · Understudy`}</title>
      <div className="page-head">
        <div>
          {above && <div className="crumbs">{above}</div>}
          <h1>{heading}</h1>
          {below && <div className="muted below">{below}</div>}
        </div>
        <div className="row">{actions}</div>
      </div>
      {children}
    </>
  )
}

type PanelProps = PropsWithChildren<{ title: string; actions?: ReactNode }>

export function Panel({ title, actions, children }: PanelProps): ReactNode {
  const id = useId()
  return (
    <section className="panel" aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        <div className="row">{actions}</div>
      </header>
      {children}
    </section>
  )
}

/** Shows `children` once there is data. Data that could not be read again stays, under a warning that it is old. */
export function Loaded<T>({
  query,
  children,
}: {
  query: UseQueryResult<T>
  children: (data: T) => ReactNode
}): ReactNode {
  const { data, error, dataUpdatedAt, refetch } = query
  if (data !== undefined) {
    return (
      <>
        {error && (
          <p className="notice warn" role="alert">
            {error.message} This is from {momentText(dataUpdatedAt)}.
          </p>
        )}
        {children(data)}
      </>
    )
  }
  if (!error) return <Loading />
  return (
    <div className="empty" role="alert">
      <strong>This could not be loaded</strong>
      <p>{error.message}</p>
      <button type="button" onClick={() => refetch()}>
        Try again
      </button>
    </div>
  )
}

export function Loading(): ReactNode {
  return (
    <div className="loading" role="status" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  )
}

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  )
}

type BadgeProps = PropsWithChildren<{ tone?: string; title?: string }>

export function Badge({ tone = 'muted', title, children }: BadgeProps): ReactNode {
  return (
    <span className={`badge ${tone}`} title={title}>
      {children}
    </span>
  )
}

export function Ago({ at }: { at: string }): ReactNode {
  return (
    <time dateTime={at} title={momentText(at)}>
      {agoText(at)}
    </time>
  )
}

/** What is too wide scrolls by itself, and by the keyboard too. */
export function Scroller({ label, children }: { label: string; children: ReactNode }): ReactNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: without focus, a keyboard cannot scroll it
    <figure className="scroller" aria-label={label} tabIndex={0}>
      {children}
    </figure>
  )
}

export function Facts({
  className = 'facts',
  facts,
}: {
  className?: string
  facts: Record<string, ReactNode>
}): ReactNode {
  return (
    <dl className={className}>
      {Object.entries(facts).map(
        ([name, value]) =>
          value !== undefined && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  )
}

/** A choice that lives in the URL. Changing any other goes back to the first page. */
export function useChoice<T extends string>(
  name: string,
  fallback: T,
  allowed?: readonly T[],
): [T, (value: T) => void] {
  const [params, setParams] = useSearchParams()
  const given = params.get(name) as T | null
  function choose(value: T): void {
    const next = new URLSearchParams(params)
    next.delete('offset')
    if (value === fallback) next.delete(name)
    else next.set(name, value)
    setParams(next, { replace: true })
  }
  return [given !== null && (allowed?.includes(given) ?? true) ? given : fallback, choose]
}

export function Tabs<T extends string>({
  label,
  options,
  value,
  choose,
}: {
  label: string
  options: Record<T, ReactNode>
  value: T
  choose(value: T): void
}): ReactNode {
  return (
    <fieldset className="tabs" aria-label={label}>
      {(Object.keys(options) as T[]).map((option) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => choose(option)}>
          {options[option]}
        </button>
      ))}
    </fieldset>
  )
}

export function ApiName({ name }: { name: string }): ReactNode {
  const [method, ...rest] = name.split(' ')
  return (
    <code className="api-name">
      <span className="method">{method}</span> {rest.join(' ')}
    </code>
  )
}

/** A bar that is split by how many there are of each kind. */
export function Shares({ parts }: { parts: { label: string; tone: string; count: number }[] }): ReactNode {
  return (
    <div className="shares">
      {parts.map(
        ({ label, tone, count }) => count > 0 && <i key={label} className={tone} style={{ flexGrow: count }} />,
      )}
    </div>
  )
}

export function ApiLink({ href, name }: { href: string; name: string }): ReactNode {
  return (
    <Link className="plain" href={href}>
      <ApiName name={name} />
    </Link>
  )
}

/** Something, and after it who made it, if that is known. */
export function Attributed({ by, children }: { by: string | null; children: ReactNode }): ReactNode {
  return (
    <>
      {children} {by && <span className="muted">· {by}</span>}
    </>
  )
}
