// The manual's page of reasons, bundled at build time so that it needs no network and no file beside the console.
import { Fragment, type ReactNode, useEffect } from 'react'
import markdown from '../../../docs/reference/reasons.md?raw'
import { Page } from '../parts/layout.js'

const MARKUP = /(`[^`]+`|\*\*[^*]+\*\*|\[[^\]]+\]\([^)]+\))/
const LINK = /^\[([^\]]+)\]\(([^)]+)\)$/

const [heading = '', ...blocks] = markdown.trim().split(/\r?\n\r?\n/)

export function ReasonsView(): ReactNode {
  useEffect(() => {
    const entry = document.getElementById(location.hash.slice(1))
    entry?.scrollIntoView()
    entry?.focus()
  }, [])
  return (
    <Page title={heading.replace('# ', '')}>
      <article className="manual">
        {blocks.map((text, index) => (
          <Block key={index} text={text} />
        ))}
      </article>
    </Page>
  )
}

/** A paragraph, or a heading whose text is a code and also its anchor. */
function Block({ text }: { text: string }): ReactNode {
  const [, level, code] = /^(##|###) `(.+)`$/.exec(text) ?? []
  if (!code) return <p>{inline(text)}</p>
  const Heading = level === '##' ? 'h2' : 'h3'
  return (
    <Heading id={code} tabIndex={-1}>
      <code>{code}</code>
    </Heading>
  )
}

function inline(text: string): ReactNode {
  return text.split(MARKUP).map((piece, index) => <Fragment key={index}>{marked(piece)}</Fragment>)
}

function marked(piece: string): ReactNode {
  if (piece.startsWith('`')) return <code>{piece.slice(1, -1)}</code>
  if (piece.startsWith('**')) return <b>{piece.slice(2, -2)}</b>
  const [, label, target] = LINK.exec(piece) ?? []
  if (!label || !target) return piece
  if (target.startsWith('#')) return <a href={target}>{inline(label)}</a>
  // The console has no other page of the manual, so it names the file.
  const file = new URL(target, 'file:///docs/reference/').pathname.slice(1)
  return (
    <>
      {inline(label)} <span className="muted">({file})</span>
    </>
  )
}
