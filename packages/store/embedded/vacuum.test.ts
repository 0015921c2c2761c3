import { randomBytes } from 'node:crypto'
import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { PGlite } from '@electric-sql/pglite'
import { expect, it, onTestFinished } from 'vitest'
// A thread runs compiled code.
import { startEmbeddedPostgres } from '../../../dist/packages/store/embedded/start.js'
import { scratchFolder } from '../../../test/harness/command.js'
import { migrate } from '../migrate.js'
import { openStore } from '../store.js'

const EXAMPLES = 'select id::text, md5(content) from examples order by id'

/** Replaces a hundred examples, which hold 2 MB together. */
const replacingExamples = () => `delete from examples;
  insert into examples select gen_random_uuid(), now(), false, n, '{}', '${randomBytes(15_000).toString('base64')}'
  from generate_series(1, 100) as n`

it('a store that was never vacuumed shrinks, loses nothing, and stays small', { timeout: 120_000 }, async () => {
  const folder = join(scratchFolder(), 'store')
  const mibOf = (part: string) =>
    readdirSync(join(folder, part), { recursive: true, encoding: 'utf8' }).reduce(
      (sum, name) => sum + (statSync(join(folder, part, name), { throwIfNoEntry: false })?.blocks ?? 0) / 2048,
      0,
    )
  const shrinks = (part: string, mib: number) => expect.poll(() => mibOf(part), { interval: 250 }).toBeLessThan(mib)

  // PGlite with its own settings, as version 0.1.0 ran it.
  const old = await PGlite.create(folder)
  await old.exec('set search_path = understudy')
  await migrate(async (text, values) => (values ? await old.query(text, values) : (await old.exec(text))[0]).rows)
  const empty = mibOf('base')
  for (let round = 0; round < 20; round++) await old.exec(replacingExamples())
  const { rows: before } = await old.query(EXAMPLES)
  await old.close()
  expect(Math.min(mibOf('base') - empty, mibOf('pg_wal'))).toBeGreaterThan(35)

  async function open() {
    const postgres = await startEmbeddedPostgres(folder, { vacuum: true })
    const store = openStore({ url: postgres.url, maxConnections: 1 })
    onTestFinished(() => store.close().then(postgres.kill))
    return { kill: postgres.kill, run: (text: string) => store.transaction((sql) => sql(text)) }
  }
  const { run, kill } = await open()
  await shrinks('base', empty + 4)
  await shrinks('pg_wal', 17)
  expect(await run(EXAMPLES)).toEqual(before)

  // Enough to go on into a log file that was removed.
  for (let round = 0; round < 3; round++) {
    for (let n = 0; n < 3; n++) await run(replacingExamples())
    await expect
      .poll(() =>
        run(
          `select from pg_stat_user_tables where relname = 'examples' and last_vacuum > (select max(at) from examples)`,
        ),
      )
      .toHaveLength(1)
    await shrinks('base', empty + 10)
    await shrinks('pg_wal', 17)
  }
  await run(replacingExamples())
  const last = await run(EXAMPLES)
  await kill()
  expect(await (await open()).run(EXAMPLES)).toEqual(last)
})
