import type { Line } from './line.js'

const CONTEXT = 4
/** A shorter run of quiet lines is not worth folding. */
const MIN_FOLD = 16
const STEP = 200
const MAX_LINE_LENGTH = 600

/** A line, or in the place of `hidden` lines a gap that can be opened. */
export type Row = { index: number } & ({ line: Line } | { hidden: number })

/** The changed lines with a few around them, a few hundred at most. Each index in `opened` shows more from there on. */
export function fold(lines: Line[], opened: number[]): Row[] {
  const shown = new Uint8Array(lines.length)
  let changes = 0
  for (let i = 0; i < lines.length && changes < STEP / 2; i++) {
    if (lines[i]?.tone !== 'changed') continue
    shown.fill(1, Math.max(0, i - CONTEXT), i + CONTEXT + 1)
    changes++
  }
  if (changes === 0) shown.fill(1, 0, MIN_FOLD)
  for (const index of opened) shown.fill(1, index, index + STEP)
  const rows: Row[] = []
  for (let index = 0; index < lines.length; ) {
    const next = shown.indexOf(1, index)
    const hidden = (next < 0 ? lines.length : next) - index
    const count = Math.max(1, hidden)
    if (hidden >= MIN_FOLD) rows.push({ index, hidden })
    else for (let i = index; i < index + count; i++) rows.push({ index: i, line: clipped(lines[i] as Line) })
    index += count
  }
  return rows
}

export function commonPrefix(a = '', b = ''): number {
  let length = 0
  while (length < a.length && a[length] === b[length]) length++
  return length
}

/** A long line is cut to the part in which the sides begin to differ. */
function clipped(line: Line): Line {
  if (line.texts.every((text = '') => text.length <= MAX_LINE_LENGTH)) return line
  const from = line.tone === 'changed' ? Math.max(0, commonPrefix(...line.texts) - MAX_LINE_LENGTH / 4) : 0
  const to = from + MAX_LINE_LENGTH
  const texts = line.texts.map(
    (text) => text && `${from > 0 ? '…' : ''}${text.slice(from, to)}${text.length > to ? '…' : ''}`,
  )
  return { ...line, texts: texts as Line['texts'] }
}

/** The status and the headers that differ. The others, which follow them, are shown on request. */
export function foldHead(lines: Line[], opened: boolean): Row[] {
  const shown = opened
    ? lines.length
    : 1 +
      Math.max(
        0,
        lines.findLastIndex(({ tone }) => tone === 'changed'),
      )
  const rows: Row[] = lines.slice(0, shown).map((line, index) => ({ index, line: clipped(line) }))
  return shown < lines.length ? [...rows, { index: shown, hidden: lines.length - shown }] : rows
}
