import { expect, it } from 'vitest'
import { attribute } from './attribution.js'

// The rehearsal ran from 90 to 100. Legacy had answered by 120, and the window ends at 150.
const prediction = { position: { run: { from: 90, to: 100 } } }
const commit = (transaction: string, from: number, more = {}) => ({
  transaction,
  from,
  to: from,
  role: 'app',
  application: 'web',
  connection: 1,
  tables: ['orders'],
  rows: 1,
  bytes: 1,
  ...more,
})
const job = { role: 'job', application: 'cron' }

it.each([
  ['one commit in the window', [commit('a', 110)], {}, 'a |'],
  ['two commits by one role', [commit('a', 110), commit('b', 140)], {}, 'a,b |'],
  ['a commit after the window', [commit('a', 110), commit('b', 151)], {}, 'a |'],
  ['a commit during the rehearsal', [commit('a', 110), commit('b', 100)], {}, 'a | b concurrent'],
  ['two roles, neither of them named', [commit('a', 110), commit('b', 111, job)], {}, 'a,b |'],
  [
    'a known job',
    [commit('a', 110), commit('b', 111, job)],
    { isJob: ({ role }) => role === 'job' },
    'a | b concurrent',
  ],
  ['another role before the answer', [commit('a', 110), commit('b', 120, job)], { role: 'app' }, 'a | b concurrent'],
  ['another application', [commit('a', 110), commit('b', 115, job)], { application: 'web' }, 'a | b concurrent'],
  ['another role after the answer', [commit('a', 110), commit('b', 121, job)], { role: 'app' }, 'a | b'],
  [
    "another role before legacy's last write",
    [commit('a', 110, { to: 140 }), commit('b', 130, job)],
    { role: 'app' },
    'a | b concurrent',
  ],
])('attributes %s', (_, logged, window, expected) => {
  expect(told(attribute(logged, [], prediction, { ms: 50, answeredMs: 20, ...window }))).toBe(expected)
})

it('takes a transaction that was under way and that the journal missed for a rival', () => {
  expect(told(attribute([commit('a', 110)], ['a', 'b'], prediction, { ms: 50 }))).toBe('a | b concurrent')
})

function told({ legacy, others, concurrent }) {
  const ids = (writers) => writers.map(({ transaction }) => transaction).join()
  return [ids(legacy), '|', ids(others), concurrent.length && 'concurrent'].filter(Boolean).join(' ')
}
