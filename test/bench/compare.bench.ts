import { createComparator } from '../../dist/packages/compare/comparator.js'
import { inRounds, median, printTable } from './measure.js'

const request = { method: 'GET', url: '/', headers: [], body: Buffer.alloc(0) }
const context = { request, at: Date.now(), legacyHosts: [], candidateHosts: [] }
const answer = (items: object[]) => ({
  status: 200,
  headers: ['content-type', 'application/json'],
  body: Buffer.from(JSON.stringify(items)),
})

const CASES: [title: string, rules: object[], change: (items: object[]) => object[], verdict: string][] = [
  ['Unordered, by key', [{ at: '$.body', as: 'unordered', key: 'id' }], (items) => items.toReversed(), 'match'],
  ['Unordered, without a key', [{ at: '$.body', as: 'unordered' }], (items) => items.toReversed(), 'match'],
  ['Ordered, one item put first', [], (items) => [{ id: -1 }, ...items], 'mismatch'],
]

export default async function () {
  const rows: string[][] = []
  for (const [title, rules, change, verdict] of CASES) {
    const compare = createComparator({ rules, waivers: [], ignoreHeaders: [] })
    const times = await inRounds(
      [1000, 10_000, 100_000].map((length) => {
        const items = Array.from({ length }, (_, id) => ({ id, symbol: `S${(id * 7919) % 10_007}`, price: id / 4 }))
        const [legacy, candidate] = [answer(items), answer(change(items))]
        return async () => {
          const started = performance.now()
          if (compare(legacy, candidate, context).verdict !== verdict) throw new Error(`${title} is no ${verdict}`)
          return performance.now() - started
        }
      }),
    )
    rows.push([title, ...times.map((each) => median(each).toFixed(1))])
  }
  printTable(['Comparing a list, ms', '1,000 items', '10,000', '100,000'], rows)
}
