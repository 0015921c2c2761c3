import { UsageError } from '../../runtime/usage-error.js'
import type { Action, Moment, Repeat, Scenario } from './scenario.js'

const MAX_STEPS = 200_000
const DAY_MS = 86_400_000

export interface PlannedStep {
  /** Unique in its scenario, and the same when other steps are added around it. */
  label: string
  action: Action
  clock?: Moment
}

/** The date on the wall calendar of a moment's zone. */
export function dateOf({ ms, offsetMs }: Moment): string {
  return new Date(ms + offsetMs).toISOString().slice(0, 10)
}

/** A scenario's steps in the order they are taken, with every repeat written out. */
export function scheduleOf({ name, steps }: Scenario): PlannedStep[] {
  const planned: PlannedStep[] = []
  const seen = new Map<string, number>()
  const refuse = (fault: string): never => {
    throw new UsageError(`Scenario ${name} ${fault}.`)
  }
  let clock: Moment | undefined

  function plan(action: Action, suffix: string): void {
    const title = titleOf(action) + suffix
    const nth = (seen.get(title) ?? 0) + 1
    seen.set(title, nth)
    if (planned.push({ label: nth > 1 ? `${title} #${nth}` : title, action, clock }) > MAX_STEPS) {
      refuse(`has more than the limit of ${MAX_STEPS.toLocaleString('en')} steps`)
    }
  }

  for (const step of steps) {
    if ('clock' in step) clock = step.clock
    else if ('every' in step) {
      const unused = new Set(step.steps)
      for (clock of momentsOf(step)) {
        for (const action of step.steps) {
          if (!isDue(action, clock)) continue
          unused.delete(action)
          plan(action, ` on ${dateOf(clock)}`)
        }
      }
      for (const action of unused) refuse(`never takes the step "${titleOf(action)}". Check from, to and when`)
    } else if (step.when !== undefined) refuse(`has "when" on the step "${titleOf(step)}", which is not in a repeat`)
    else plan(step, '')
  }
  return planned
}

function titleOf(action: Action): string {
  if (action.name) return action.name
  if ('request' in action) return action.request
  const text = 'sql' in action ? action.sql : typeof action.run === 'string' ? action.run : action.run.legacy
  return text.replace(/\s+/g, ' ').slice(0, 60)
}

/** Through the date of `to`. From a 31st, a shorter month has its last day. */
function* momentsOf({ every, from, to }: Repeat): Generator<Moment> {
  const start = new Date(from.ms + from.offsetMs)
  for (let n = 0; ; n++) {
    const wall = new Date(start)
    if (every === 'day') wall.setUTCDate(start.getUTCDate() + n)
    else {
      wall.setUTCMonth(start.getUTCMonth() + n + 1, 0)
      wall.setUTCDate(Math.min(wall.getUTCDate(), start.getUTCDate()))
    }
    const moment = { ms: wall.getTime() - from.offsetMs, offsetMs: from.offsetMs }
    if (Math.floor(wall.getTime() / DAY_MS) > Math.floor((to.ms + to.offsetMs) / DAY_MS)) return
    yield moment
  }
}

function isDue({ when }: Action, clock: Moment): boolean {
  if (when === undefined) return true
  if (typeof when === 'object') return dateOf(when) === dateOf(clock)
  return (
    new Date(clock.ms + clock.offsetMs + (when === 'last' ? DAY_MS : 0)).getUTCDate() === (when === 'last' ? 1 : when)
  )
}
