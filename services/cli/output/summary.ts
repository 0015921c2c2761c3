import { VERDICTS } from '../../../packages/model/verdicts/verdict.js'
import type { Sql } from '../../../packages/store/sql.js'
import { readApis } from '../../../packages/store/verdicts/read-apis.js'
import { readExample, readFindings } from '../../../packages/store/verdicts/read-findings.js'

/** The counts of every API, then each finding with one example, as lines for a terminal. */
export async function summarise(sql: Sql): Promise<string[]> {
  const apis = await readApis(sql, true)
  const verdicts = VERDICTS.filter((verdict) => apis.some(({ counts }) => counts[verdict] > 0))
  const width = Math.max(...apis.map(({ name }) => name.length))
  const row = (name: string, cells: (string | number)[]): string =>
    name.padEnd(width) + cells.map((cell) => String(cell).padStart(14)).join('')
  const lines = [row('API', verdicts)]
  for (const { name, counts } of apis) {
    const cells = verdicts.map((verdict) => counts[verdict] || '-')
    lines.push(row(name, cells))
  }

  for (const { api, kind, place, count, examples } of await readFindings(sql, { limit: 50, offset: 0 })) {
    lines.push('', `${api}: ${kind} at ${place}, ${count} times`)
    const example = examples[0] && (await readExample(sql, examples[0].id))
    const difference = example?.differences.find((each) => each.place === place && each.kind === kind)
    if (!example || !difference) continue
    const { legacy = 'nothing', candidate = 'nothing' } = difference
    lines.push(`  ${example.request.method} ${example.request.url}: legacy ${legacy}, candidate ${candidate}`)
  }
  return lines
}
