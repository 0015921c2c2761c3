const REDRAW_MS = 100
const BAR_WIDTH = 24

/**
 * Keeps one line of a terminal up to date, and writes nothing anywhere else. `share` runs from 0 to 1, if it is known.
 * Gives a function that takes the line away.
 */
export function showProgress(stream: NodeJS.WriteStream, state: () => { share?: number; text: string }): () => void {
  if (!stream.isTTY || process.env.TERM === 'dumb') return () => {}
  const timer = setInterval(() => {
    const { share, text } = state()
    const done = '█'.repeat(Math.round((share ?? 0) * BAR_WIDTH)).padEnd(BAR_WIDTH, '░')
    const line = share === undefined ? text : `${done} ${String(Math.floor(share * 100)).padStart(3)}%  ${text}`
    stream.write(`\r${line.slice(0, (stream.columns || 80) - 1)}\x1b[K`)
  }, REDRAW_MS)
  return () => {
    clearInterval(timer)
    stream.write('\r\x1b[K')
  }
}
