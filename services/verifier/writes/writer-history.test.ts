import { expect, it } from 'vitest'
import { writerHistory } from './writer-history.js'

const writer = (role, connection, table) => ({ role, connection, tables: [table] })
const ORDER = writer('app', 1, 'orders')
const rehearsed = new Set(['orders'])

/** A history of 100 orders with `other` in each window, and in every `nth` rehearsal. */
function historyWith(other, nth) {
  const history = writerHistory()
  for (let n = 1; n <= 100; n++)
    history.observe({ duringRehearsal: n % nth === 0 ? [other] : [], inWindow: [ORDER, other], ratio: 0.2, rehearsed })
  return history
}
const takenFor = (history, other, isNamed = false) =>
  history.isJob(other) ? 'job' : history.areDoubtful([ORDER, other], rehearsed, isNamed) ? 'doubtful' : 'legacy'

it.each([
  ['another role that writes at all times', writer('cron', 2, 'beats'), 5, 'job'],
  ["another role that does so in the request's table", writer('cron', 2, 'orders'), 5, 'job'],
  ['another role that writes only with requests', writer('audit', 2, 'log'), 101, 'doubtful'],
  ["legacy's role, only with requests", writer('app', 2, 'log'), 101, 'legacy'],
  ["legacy's role, and late now and then", writer('app', 2, 'log'), 50, 'legacy'],
  ["legacy's role at all times, which may be late writes", writer('app', 2, 'log'), 5, 'doubtful'],
])('takes a writer of %s for what the evidence allows', (_, other, nth, expected) => {
  const history = historyWith(other, nth)
  expect([takenFor(history, other), history.isJob(ORDER)]).toEqual([expected, false])
})

it("takes a connection of legacy's role for a job once it writes unprompted, unless it has served a request", () => {
  const taken = [2, 1].map((connection) => {
    const other = writer('app', connection, 'beats')
    const history = historyWith(other, 5)
    history.observeUnprompted([other])
    return takenFor(history, other, true)
  })
  expect(taken).toEqual(['job', 'doubtful'])
})

it('takes a second role for legacy once it has written what only it and the rehearsal wrote', () => {
  const [history, audit, both] = [writerHistory(), writer('audit', 2, 'log'), new Set(['orders', 'log'])]
  history.observe({ duringRehearsal: [], inWindow: [ORDER, audit], ratio: 0.2, rehearsed: both })
  expect(takenFor(history, audit)).toBe('legacy')
})
