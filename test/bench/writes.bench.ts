import { setTimeout as sleep } from 'node:timers/promises'
import { placeOrder, startLedger, write } from '../harness/ledger.js'
import { startServe } from '../harness/serve.js'
import { median, printTable } from './measure.js'

const WRITES = 150
const WARM_UP = 50
const SCHEMAS = {
  'Four small tables': '',
  '1,000 tables': Array.from({ length: 1000 }, (_, n) => `create table t${n} (id serial primary key, a text);`).join(
    '',
  ),
  'A million rows in each written table': `
    insert into accounts (id) select generate_series(6, 1000000);
    insert into orders (account_id, fee) select 2, n from generate_series(1, 1000000) n;
    insert into lines (item) select 'a' from generate_series(1, 1000000); analyze;`,
}
const BULK = { sql: `insert into lines (item) select 'item ' || n from generate_series(1, 10000) n` }

async function timed(url: string, script: object) {
  const started = performance.now()
  if ((await write(url, script)) !== 200) throw new Error('A write failed')
  return performance.now() - started
}

export default async function () {
  const rows: string[][] = []
  for (const [title, schema] of Object.entries(SCHEMAS)) {
    for (const journal of [true, false]) {
      const ledger = await startLedger({ schema, journal })
      const apis = [{ name: 'POST /verified', mode: 'write' }, { name: 'POST /plain' }]
      const serve = await startServe({ ...ledger.systems, config: { apis }, flags: ['--database', ledger.database] })
      const times: [number[], number[]] = [[], []]
      for (let n = 0; n < WRITES; n++) {
        times[0].push(await timed(`${serve.proxy}/plain`, { sql: placeOrder(1) }))
        // Apart, so that a write's wait is for its own rehearsal and not for the turn of the one before.
        await sleep(30)
        times[1].push(await timed(`${serve.proxy}/verified`, { sql: placeOrder(1) }))
        await sleep(50)
      }
      const [plain, verified] = times.map((each) => median(each.slice(WARM_UP))) as [number, number]
      const bulk = await timed(`${serve.proxy}/verified`, BULK)
      const counts = await serve.api.settled('POST /verified', WRITES + 1)
      // Without the journal, a plain write that comes before the rows were read makes a verdict inconclusive.
      const agreed = counts[journal ? 'match' : 'partial']
      if (agreed + (counts.inconclusive ?? 0) !== WRITES + 1 || agreed < 0.9 * WRITES)
        throw new Error(`Not all agreed: ${JSON.stringify(counts)}`)
      rows.push([title, journal ? 'yes' : 'no', (verified - plain).toFixed(1), bulk.toFixed(0)])
      await serve.stop()
      await ledger.close()
    }
  }
  printTable(['Schema', 'Journal', 'Wait added to three statements, median ms', 'A 10,000-row write, ms'], rows)
}
