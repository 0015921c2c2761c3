import { join } from 'node:path'
import { startEmbeddedPostgres } from '../../dist/packages/store/embedded/start.js'
import { openStore } from '../../packages/store/store.js'
import { openDataFolder } from '../../services/cli/roles/data-folder.js'
import { loaded, openPage } from '../browser/browser.js'
import { scratchFolder, TOKEN } from '../harness/command.js'
import { startServe } from '../harness/serve.js'
import { startSystem } from '../harness/system.js'
import { printTable, ROUNDS, spread } from './measure.js'

const APIS = 2000
const REQUESTS = 15

/** Every API has 30 days, 24 hours and 60 minutes of counts and two builds. One in five has mismatches and a finding. */
const SEED = [
  `insert into apis (id, name) select left(md5(n::text), 16), 'GET /service-' || n || '/items/:id' from generate_series(1, ${APIS}) as n`,
  ...Object.entries({ day: 30, hour: 24, minute: 60, all: 1 }).map(
    ([span, steps]) => `insert into counts
      select '${span}', id, ${span === 'all' ? `'epoch'` : `date_trunc('${span}', now(), 'UTC') - step * interval '1 ${span}'`},
        900 + step, 0, 0, case when id < '33' then 7 else 0 end, 0, 0, 30, '{"ratio": 30}',
        '{"5": 200, "7": 400, "10": 200, "15": 90, "50": 10}', '{"3": 200, "5": 400, "7": 200, "20": 90, "70": 10}'
      from apis, generate_series(0, ${steps - 1}) as step`,
  ),
  `insert into totals select span, '', start, sum(match), 0, 0, sum(mismatch), 0, 0, sum(skipped), '{}', '{}', '{}'
   from counts where span <> 'all' group by span, start`,
  `insert into builds
   select id, 'build-' || n, now() - n * interval '2 days', now() - (n - 1) * interval '2 days', '{"match": 9000}',
     jsonb_build_object('match', 9000, 'mismatch', case when id < '33' then 70 else 0 end), repeat('01', 1024)::bit(2048)
   from apis, generate_series(1, 2) as n`,
  `insert into findings (id, api_id, kind, place, noise, count, intermittent, first_seen, last_seen, first_build, last_build, cause_id)
   select id, id, 'value', '$.body.field' || left(id, 2), false, 70, 0, now(), now(), '', '', rpad(left(id, 2), 16, '0')
   from apis where id < '33'`,
]

async function seededFolder() {
  const data = scratchFolder()
  const folder = await openDataFolder(data)
  const postgres = await startEmbeddedPostgres(join(folder.path, 'store'))
  const store = openStore({ url: postgres.url, maxConnections: 1 })
  for (const statement of SEED) await store.transaction((sql) => sql(statement))
  for (const resource of [store, postgres, folder]) await resource.close()
  return data
}

/** About 5 MB of JSON. */
function statement(offBy: number) {
  const entry = (n: number) => ({
    symbol: `S${n % 977}`,
    side: n % 2 ? 'buy' : 'sell',
    quantity: n % 400,
    fee: (n % 900) - (n % 9000 === 77 ? offBy : 0),
    note: 'settled by the clearing house',
  })
  return { entries: Array.from({ length: 53_000 }, (_, n) => entry(n)) }
}

export default async function () {
  const [legacy, candidate] = await Promise.all([0, 1].map((offBy) => startSystem(() => statement(offBy))))
  const config = { rules: [{ at: '$.body.requestId', as: 'uuid' }] }
  const serve = await startServe({
    legacy: legacy.url,
    candidate: candidate.url,
    config,
    data: await seededFolder(),
    flags: ['--capture-limit', '8'],
  })
  const rows = []
  for (const path of ['/overview?range=month', '/overview?range=day', '/overview?range=hour', '/causes', '/apis']) {
    const times = []
    for (let n = -3; n < REQUESTS; n++) {
      const started = performance.now()
      await serve.api.get(path)
      if (n >= 0) times.push(performance.now() - started)
    }
    rows.push([`GET /api${path}, ${APIS} APIs`, spread(times)])
  }

  const reporting = performance.now()
  await serve.api.post('/reports', {})
  rows.push([`A report on ${APIS} APIs`, spread([performance.now() - reporting])])

  const bytes = (await (await fetch(`${serve.proxy}/statement`)).arrayBuffer()).byteLength
  await serve.api.settled('GET /statement', 1)
  const [finding] = await serve.api.findings('GET /statement')
  const { page, close } = await openPage()
  await page.addInitScript(`longest = 0; new PerformanceObserver((list) => {
    for (const { duration } of list.getEntries()) longest = Math.max(longest, duration)
  }).observe({ type: 'longtask' })`)
  await page.goto(`${serve.admin}/access#token=${TOKEN}`)
  await loaded(page)
  const [opening, frozen] = [[], []]
  for (let round = 0; round < ROUNDS; round++) {
    const started = performance.now()
    await page.goto(`${serve.admin}/findings/${finding.id}`)
    await page.locator('.diff .changed').first().waitFor()
    opening.push(performance.now() - started)
    frozen.push(await page.evaluate('longest'))
  }
  rows.push([`An example of 2 × ${(bytes / 1e6).toFixed(1)} MB, until its diff shows`, spread(opening)])
  rows.push(["The page's longest task meanwhile (0 is under 50 ms)", spread(frozen)])
  printTable(['On the embedded store', 'ms'], rows)
  await Promise.all([close(), serve.stop(), legacy.close(), candidate.close()])
}
