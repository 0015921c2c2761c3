import { type ReactNode, useEffect, useRef, useState } from 'react'
import { counted, visible } from '../../../packages/report/wording.js'
import { Empty, Loading } from '../parts/layout.js'
import { commonPrefix } from './fold.js'
import type { Line, Sides } from './line.js'
import type { Layout, Request } from './worker.js'

const MAX_INDENT = 24

/** Give it a new `key` with new sides. */
export function SideBySide({ sides }: { sides: Sides }): ReactNode {
  const worker = useRef<Worker>(null)
  const opened = useRef({ head: [] as number[], body: [] as number[] })
  const [layout, setLayout] = useState<Layout | 'failed'>()
  useEffect(() => {
    const started = new Worker(new URL('worker.ts', import.meta.url), { type: 'module' })
    started.onmessage = ({ data }) => setLayout(data)
    started.onerror = () => setLayout('failed')
    started.postMessage({ sides } satisfies Request)
    worker.current = started
    return () => started.terminate()
  }, [sides])
  function open(part: keyof Layout, index: number): void {
    opened.current[part].push(index)
    worker.current?.postMessage({ opened: opened.current } satisfies Request)
  }

  if (!layout) return <Loading />
  if (layout === 'failed')
    return <Empty title="The responses could not be laid out">Reload the page. The differences are listed above.</Empty>
  return (
    <table className="diff" aria-label="Responses side by side">
      <thead>
        <tr>
          <th scope="col">Legacy</th>
          <th scope="col">Candidate</th>
        </tr>
      </thead>
      {(['head', 'body'] as const).map((part) => (
        <tbody key={part}>
          {layout[part].map((row) =>
            'line' in row ? (
              <tr key={row.index} className={row.line.tone}>
                <Side line={row.line} side={0} />
                <Side line={row.line} side={1} />
              </tr>
            ) : (
              <tr key={row.index} className="gap">
                <td colSpan={2}>
                  <button type="button" className="quiet" onClick={() => open(part, row.index)}>
                    {part === 'head'
                      ? `Show ${counted(row.hidden, 'other header')}`
                      : `Show more of ${counted(row.hidden, 'line')}`}
                  </button>
                </td>
              </tr>
            ),
          )}
        </tbody>
      ))}
    </table>
  )
}

function Side({ line: { texts, depth, tone }, side }: { line: Line; side: 0 | 1 }): ReactNode {
  const text = texts[side]
  if (text === undefined) return <td className="absent" />
  const indent = { paddingLeft: `${3 + 2 * Math.min(depth, MAX_INDENT)}ch` }
  if (tone !== 'changed') return <td style={indent}>{visible(text)}</td>
  const from = commonPrefix(...texts)
  const to =
    text.length -
    commonPrefix(...(texts.map((each) => each?.slice(from).split('').reverse().join('')) as Line['texts']))
  const Mark = side === 0 ? 'del' : 'ins'
  return (
    <td style={indent} className={Mark}>
      {visible(text.slice(0, from))}
      <Mark>{visible(text.slice(from, to))}</Mark>
      {visible(text.slice(to))}
    </td>
  )
}
