import type { ReactNode } from 'react'
import type { Counts, Verdict } from '../../../packages/model/verdicts/verdict.js'
import { numberText } from '../../../packages/report/wording.js'
import type { Range } from '../../../packages/store/verdicts/read-overview.js'
import { latencyText, momentText } from '../format.js'
import { Tabs, useChoice } from './layout.js'

/** From the bottom of a bar up: what is wrong stands on the axis, where it is easiest to compare. */
const STACK: Verdict[] = ['mismatch', 'error', 'inconclusive', 'partial', 'waived', 'match', 'skipped']
const RANGE_LABELS: Record<Range, string> = { hour: '1 hour', day: '24 hours', month: '30 days' }
const COMPACT = new Intl.NumberFormat('en', { notation: 'compact' })
const DAY_MS = 86_400_000

type Steps = Partial<Counts>[]
export interface Axis {
  start: number
  stepMs: number
}

export function useRange(): [Range, ReactNode] {
  const [range, choose] = useChoice<Range>('range', 'hour', ['hour', 'day', 'month'])
  return [range, <Tabs key="range" label="Time range" options={RANGE_LABELS} value={range} choose={choose} />]
}

const sumOf = (counts: Partial<Counts>): number => Object.values(counts).reduce((sum, count) => sum + count, 0)

/** One path for each verdict, in a box as wide as the steps and 1 high. A rare verdict is drawn large enough to see. */
function barsOf(steps: Steps, most: number, least: number): ReactNode {
  const tops = steps.map(() => 1)
  return STACK.map((verdict) => {
    const bars = steps.map((step, x) => {
      const count = step[verdict] ?? 0
      if (count <= 0) return ''
      const height = Math.max(count / most, least)
      tops[x] = (tops[x] as number) - height
      return `M${x + 0.12} ${tops[x]}h.76v${height}h-.76z`
    })
    return <path key={verdict} className={`fill ${verdict}`} d={bars.join('')} />
  })
}

export function Sparkline({ steps }: { steps: Steps }): ReactNode {
  return (
    <svg className="sparkline" viewBox={`0 0 ${steps.length} 1`} preserveAspectRatio="none" aria-hidden="true">
      {barsOf(steps, Math.max(1, ...steps.map(sumOf)), 0.07)}
    </svg>
  )
}

/** The least of 1, 2, 4, 6, 8, 10, 20… that reaches `value`, so that half of it is round too. */
function roundUp(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 2)))
  return unit * ([1, 2, 4, 6, 8].find((factor) => unit * factor >= Math.max(value, 2)) ?? 10)
}

interface PlotProps extends Axis {
  label: string
  most: number
  tick(value: number): string
  /** What each step shows when it is pointed at. */
  tips: string[]
  children: ReactNode
}

function Plot({ label, most, tick, tips, start, stepMs, children }: PlotProps): ReactNode {
  const clock = new Intl.DateTimeFormat(
    'en-GB',
    stepMs < DAY_MS ? { timeStyle: 'short' } : { day: 'numeric', month: 'short', timeZone: 'UTC' },
  )
  const times = tips.map((_, step) => start + step * stepMs)
  return (
    <div className="plot">
      <div className="y">
        {[most, most / 2, 0].map((value) => (
          <span key={value}>{tick(value)}</span>
        ))}
      </div>
      <svg viewBox={`0 0 ${tips.length} 1`} preserveAspectRatio="none" role="img" aria-label={label}>
        <path className="grid" d={`M0 0H${tips.length}M0 .5H${tips.length}M0 1H${tips.length}`} />
        {children}
        {times.map((at, x) => (
          <rect key={at} className="step" x={x} width={1} height={1}>
            <title>{`${momentText(at)}\n${tips[x]}`}</title>
          </rect>
        ))}
      </svg>
      <div className="x">
        {[0, 1 / 3, 2 / 3].map((share) => (
          <span key={share}>{clock.format(start + Math.round(share * tips.length) * stepMs)}</span>
        ))}
        <span>now</span>
      </div>
    </div>
  )
}

export function VerdictChart({ steps, ...axis }: Axis & { steps: Steps }): ReactNode {
  const most = roundUp(Math.max(...steps.map(sumOf)))
  const tips = steps.map(
    (step) =>
      STACK.flatMap((verdict) => (step[verdict] ? `${verdict} ${numberText(step[verdict])}` : [])).join('\n') ||
      'no traffic',
  )
  const totals = STACK.map((verdict) => ({
    verdict,
    count: steps.reduce((sum, step) => sum + (step[verdict] ?? 0), 0),
  }))
  return (
    <div className="chart">
      <Plot label="Verdicts over time" most={most} tick={COMPACT.format} tips={tips} {...axis}>
        {barsOf(steps, most, 0.012)}
      </Plot>
      <ul className="legend">
        {totals
          .filter(({ verdict, count }) => count > 0 || verdict.endsWith('match'))
          .map(({ verdict, count }) => (
            <li key={verdict}>
              <i className={`fill ${verdict}`} />
              {verdict} <b>{numberText(count)}</b>
            </li>
          ))}
      </ul>
    </div>
  )
}

type Quantiles = Record<'p50' | 'p99', number | null>
export type Latencies = Record<'legacy' | 'candidate', Quantiles>

export function LatencyChart({ steps, ...axis }: Axis & { steps: (Latencies | undefined)[] }): ReactNode {
  const lines = (['legacy', 'candidate'] as const).flatMap((side) =>
    (['p50', 'p99'] as const).map((quantile) => ({
      name: `${side} ${quantile}`,
      values: steps.map((step) => step?.[side][quantile] ?? null),
    })),
  )
  const most = roundUp(Math.max(...lines.flatMap(({ values }) => values.map((ms) => ms ?? 0))))
  const tips = steps.map((_, x) =>
    lines.map(({ name, values }) => `${name} ${latencyText(values[x] ?? null)}`).join('\n'),
  )
  // A step that follows a gap starts with a short dash, so that it shows even if it stands alone.
  const pathOf = (values: (number | null)[]): string =>
    values
      .map((ms, x) =>
        ms === null
          ? ''
          : (values[x - 1] ?? null) === null
            ? `M${x + 0.1} ${1 - ms / most}h.6`
            : `L${x + 0.5} ${1 - ms / most}`,
      )
      .join('')
  return (
    <div className="chart">
      <Plot label="Latency over time" most={most} tick={(ms) => `${COMPACT.format(ms)} ms`} tips={tips} {...axis}>
        {lines.map(({ name, values }) => (
          <path key={name} className={`line ${name}`} d={pathOf(values)} />
        ))}
      </Plot>
      <ul className="legend">
        {lines.map(({ name }) => (
          <li key={name}>
            <i className={`line ${name}`} />
            {name}
          </li>
        ))}
      </ul>
    </div>
  )
}
