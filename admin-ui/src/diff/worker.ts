import { fold, foldHead, type Row } from './fold.js'
import type { Sides } from './line.js'
import { linesOf } from './lines.js'

export type Layout = Record<'head' | 'body', Row[]>
/** The responses come first. After that, the gaps that have been opened. */
export type Request = { sides: Sides } | { opened: Record<keyof Layout, number[]> }

let lines: ReturnType<typeof linesOf> = { head: [], body: [] }

// The lines of a large body stay here, and only those on show cross to the page.
addEventListener('message', ({ data }: MessageEvent<Request>) => {
  if ('sides' in data) lines = linesOf(data.sides)
  const opened = 'opened' in data ? data.opened : { head: [], body: [] }
  postMessage({
    head: foldHead(lines.head, opened.head.length > 0),
    body: fold(lines.body, opened.body),
  } satisfies Layout)
})
