import { randomUUID } from 'node:crypto'
import { createComparator } from '../../dist/packages/compare/comparator.js'
import { inRounds, median, startTable } from './measure.js'

const request = { method: 'GET', url: '/', headers: [], body: Buffer.alloc(0) }
const context = { request, at: Date.now(), legacyHosts: [], candidateHosts: [] }
const compare = createComparator({ rules: [{ at: '$.body..ref', as: 'uuid' }], waivers: [], ignoreHeaders: [] })
const ROUND_MS = 200

type Item = Record<string, string | number>
type Change = { item?: (item: Item, isLast: boolean) => Item; indent?: string }

const renewed = (item: Item) => ({ ...item, ref: randomUUID() })
const repriced = (item: Item) => ({ ...item, price: Number(item.price) + 1 })
const reversed = (item: Item) => Object.fromEntries(Object.entries(item).reverse())

/** How the candidate's list differs from legacy's. In XML, the first two keys of legacy's items are attributes. */
export const DIFFERING: [name: string, title: string, change: Change, verdict: string][] = [
  ['last-id', 'The last id, under a rule', { item: (item, isLast) => (isLast ? renewed(item) : item) }, 'match'],
  ['every-id', 'Every id, under a rule', { item: renewed }, 'match'],
  ['last-price', 'The last price', { item: (item, isLast) => (isLast ? repriced(item) : item) }, 'mismatch'],
  ['every-price', 'Every price', { item: repriced }, 'mismatch'],
  ['key-order', 'The order of keys or attributes', { item: reversed }, 'match'],
  ['indentation', 'The indentation', { indent: '  ' }, 'match'],
]

const FORMATS = {
  json: (items: Item[], indent?: string) => JSON.stringify({ items }, null, indent),
  xml(items: Item[], indent?: string) {
    const line = indent ? `\n${indent}` : ''
    const element = (item: Item) => {
      const attributes = Object.keys(item).filter((key) => key === 'n' || key === 'symbol')
      const children = ['ref', 'name', 'price'].map((key) => `${line}<${key}>${item[key]}</${key}>`)
      return `${line}<item${attributes.map((key) => ` ${key}="${item[key]}"`).join('')}>${children.join('')}</item>`
    }
    return `<items>${items.map(element).join('')}</items>`
  },
}

/** Times one comparison, in this process. */
export async function timeDiffering(rows: typeof DIFFERING) {
  const print = startTable(
    ['Row', 'What differs; CPU time, µs', 'JSON, 2 kB', 'JSON, 200 kB', 'XML, 2 kB', 'XML, 200 kB'],
    [12, 31, 10, 12, 9, 11],
  )
  for (const [name, title, { item = (same: Item) => same, indent }, verdict] of rows) {
    const contenders = Object.entries(FORMATS).flatMap(([format, write]) =>
      [17, 1700].map((length) => {
        const items = Array.from({ length }, (_, n) =>
          renewed({ n, symbol: `S${(n * 7919) % 10_007}`, name: `Instrument ${n}`, price: n / 4 }),
        )
        const changed = items.map((each, n) => item(each, n === length - 1))
        const [legacy, candidate] = [write(items), write(changed, indent)].map((text) => ({
          status: 200,
          headers: ['content-type', `application/${format}`],
          body: Buffer.from(text),
        }))
        return async () => {
          const before = process.cpuUsage()
          let count = 0
          for (const started = performance.now(); performance.now() - started < ROUND_MS; count++) {
            if (compare(legacy, candidate, context).verdict !== verdict) throw new Error(`${name} is no ${verdict}`)
          }
          const { user, system } = process.cpuUsage(before)
          return (user + system) / count
        }
      }),
    )
    print([name, title, ...(await inRounds(contenders)).map((each) => Math.round(median(each)).toLocaleString('en'))])
  }
  console.log()
}
