import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it, onTestFinished } from 'vitest'
import { openSharedDatabase } from '../../packages/journal/shared-database.js'
import { describeWith } from '../servers/describe-with.js'
import { asAdmin, freshDatabase, startPostgres } from '../servers/index.js'
import { testCandidate } from './contract.js'
import { CHARGE, doctorSays, expectNoticed, expectRepaired, FORGOTTEN, legacyLogin } from './journal-faults.js'
import { connect, LEDGER, postgres, runClient } from './postgres-engine.js'
import { brief } from './setup.js'

const J = 'understudy_journal'
const LAPSED = { complete: false, unfollowed: [{ kind: 'journal-lapsed' }] }
const RELEASED = readFileSync(new URL('../released/fixtures/journal.postgres.sql', import.meta.url), 'utf8')

const withJournal = (options) => testCandidate({ mode: 'journal', ...options })
const legacyOf = (candidate) => legacyLogin(postgres, candidate, 'ALL ON accounts, notes')
const restore = (url, dump) => runClient('psql', ['--no-psqlrc', '-v', 'ON_ERROR_STOP=1', url], dump)

function adminOf({ url }) {
  const shared = openSharedDatabase(asAdmin(url))
  onTestFinished(shared.close)
  return shared
}

/** A candidate on a copy of a database, dumped with these options while its journal was logging. */
async function onRestored(...options) {
  const original = await withJournal()
  await original.legacy(await original.rehearse(CHARGE), "INSERT INTO notes VALUES ('a secret', 0); DELETE FROM notes")
  const [url, dump] = await Promise.all([freshDatabase(), runClient('pg_dump', [...options, original.url])])
  await restore(url, dump)
  return Object.assign(await testCandidate({ url }), { dump })
}

describeWith(['postgres'], 'a damaged journal on PostgreSQL', () => {
  it.each([
    ['a revoked switch', `REVOKE ALL ON ${J}.armed_until FROM PUBLIC`, /grants are missing/],
    ['a revoked schema', `REVOKE ALL ON SCHEMA ${J} FROM PUBLIC`, /grants are missing/],
    ['revoked functions', `REVOKE ALL ON ALL FUNCTIONS IN SCHEMA ${J} FROM PUBLIC`, /grants are missing/],
    ['a dropped log', `DROP TABLE ${J}.log CASCADE`, /part of it is missing/],
    ['a dropped switch', `DROP SEQUENCE ${J}.armed_until CASCADE`, /part of it is missing/],
    ['a renamed switch', `ALTER SEQUENCE ${J}.armed_until RENAME TO old`, /part of it is missing/],
    ['an altered log', `ALTER TABLE ${J}.log RENAME new_row TO fresh`, /log was altered/],
    [
      'row security on the log',
      `ALTER TABLE ${J}.log ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY`,
      /log was altered/,
    ],
    [
      "a function that runs with the writer's rights",
      `ALTER FUNCTION ${J}.record SECURITY INVOKER`,
      /part of it is missing/,
    ],
    [
      'a function that does nothing',
      `CREATE OR REPLACE FUNCTION ${J}.record() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS 'BEGIN RETURN NULL; END'`,
      /function was changed/,
    ],
    [
      'triggers that were switched off and on',
      'ALTER TABLE notes DISABLE TRIGGER USER, ENABLE TRIGGER USER',
      /not cover public.notes/,
    ],
  ])('is noticed and repaired, and fails no write: %s', async (_, damage, fault) => {
    const candidate = await withJournal()
    const legacy = await legacyOf(candidate)
    const earlier = await candidate.rehearse('SELECT 1')
    await candidate.db.query(damage)
    await expectNoticed(candidate, legacy, earlier, fault)
    await expectNoticed(candidate, legacy, await candidate.rehearse(CHARGE), fault)
    await expectRepaired(candidate, legacy)
  })

  it.each([`DROP SCHEMA ${J} CASCADE`, `ALTER SCHEMA ${J} RENAME TO aside`])('is absent after %s', async (damage) => {
    const candidate = await withJournal()
    const legacy = await legacyOf(candidate)
    const reply = await candidate.rehearse('SELECT 1')
    await candidate.db.query(damage)
    expect(await candidate.legacy(reply, () => legacy.query(FORGOTTEN))).toMatchObject(LAPSED)
    expect(await candidate.shared.journalStatus()).toMatchObject({ installed: false, covered: 0 })
    await expectRepaired(candidate, legacy)
  })

  it('is noticed when a part has gone to an owner without rights', async () => {
    const candidate = await withJournal()
    const legacy = await legacyOf(candidate)
    const { role } = await postgres.newLogin(candidate, 'other')
    const reply = await candidate.rehearse('SELECT 1')
    await postgres.administer(candidate.url, `ALTER FUNCTION ${J}.record OWNER TO ${role}`)
    await expectNoticed(candidate, legacy, reply, /different owners/)
    await expectRepaired(candidate, legacy, adminOf(candidate))
  })

  it('names the role that can repair it', async () => {
    const candidate = await withJournal()
    await candidate.db.query(`REVOKE ALL ON SCHEMA ${J} FROM PUBLIC`)
    const shared = openSharedDatabase((await postgres.newLogin(candidate, 'app')).url)
    onTestFinished(shared.close)
    expect((await shared.journalStatus()).fault).toMatch('grants are missing')
    await expect(shared.installJournal()).rejects.toThrow(`Run the command as ${new URL(candidate.url).username}`)
  })

  it('says who may read too much, and takes that back', async () => {
    const candidate = await withJournal()
    const legacy = await legacyOf(candidate)
    await candidate.db.query(`GRANT SELECT ON ALL TABLES IN SCHEMA ${J} TO PUBLIC`)
    expect(await doctorSays(candidate.url)).toMatchObject([
      { level: 'warning', text: expect.stringMatching('other roles') },
    ])
    await expectRepaired(candidate, legacy)
    await expect(legacy.query(`SELECT FROM ${J}.log`)).rejects.toThrow('permission denied')
  })

  it.each([
    ['was deleted', `${FORGOTTEN}; DELETE FROM ${J}.log`],
    ['was truncated', `${FORGOTTEN}; TRUNCATE ${J}.log; SELECT ${J}.prune()`],
    ['was away for a moment', `ALTER TABLE ${J}.log RENAME TO l; ${FORGOTTEN}; ALTER TABLE ${J}.l RENAME TO log`],
  ])('has lapsed if its log %s', async (_, sql) => {
    const candidate = await withJournal()
    expect(await candidate.legacy(await candidate.rehearse('SELECT 1'), sql)).toMatchObject(LAPSED)
  })

  it("has lapsed if legacy's lock timeout ended the wait for its log, and the write stands", async () => {
    const candidate = await withJournal()
    const legacy = await legacyOf(candidate)
    const reply = await candidate.rehearse('SELECT 1')
    await candidate.db.query(`BEGIN; LOCK ${J}.log IN SHARE MODE`)
    await legacy.query(`SET lock_timeout = 20; ${FORGOTTEN}`)
    expect(await candidate.legacy(reply, 'COMMIT')).toMatchObject(LAPSED)
  })

  it('sees writes in the replica role, and to a table that was renamed and altered', async () => {
    const candidate = await withJournal()
    await candidate.db.query('ALTER TABLE notes DROP n, ADD m int; ALTER TABLE notes RENAME TO memos')
    const read = await candidate.legacy(await candidate.rehearse('SELECT 1'), () =>
      postgres.administer(candidate.url, "SET session_replication_role = replica; INSERT INTO memos VALUES ('x', 1)"),
    )
    expect([brief(read.changes), read.complete]).toEqual([['memos - > x,1'], true])
  })

  it('uses one transaction id, however many rows it logs', async () => {
    const candidate = await withJournal()
    await candidate.rehearse('SELECT 1')
    await candidate.db.query("INSERT INTO notes SELECT 'x', generate_series(1, 100)")
    expect(
      await candidate.rows(`SELECT count(*), count(DISTINCT xmin::text) FROM ${J}.log WHERE new_row > ''`),
    ).toEqual([['100', '1']])
  })
})

describeWith(['postgres'], 'a copy of a PostgreSQL database with a journal', () => {
  it('takes writes after a restore without owners and grants, and is noticed and repaired', async () => {
    const candidate = await onRestored('--no-owner', '--no-acl')
    const legacy = await legacyOf(candidate)
    await expectNoticed(candidate, legacy, await candidate.rehearse(CHARGE), /grants are missing/)
    await expectRepaired(candidate, legacy)
  })

  it('restores from the dump that the manual gives, which has no entries', async () => {
    const candidate = await onRestored(`--exclude-table-data=${J}.log`)
    expect(candidate.dump).not.toContain('a secret')
    await candidate.shared.pruneJournal()
    const read = await candidate.legacy(await candidate.rehearse('SELECT 1'), FORGOTTEN)
    expect([brief(read.changes), read.complete]).toEqual([['notes - > forgotten,7'], true])
  })

  it("upgrades the released journal, whose triggers fail legacy's writes after a restore without grants", async () => {
    const url = await freshDatabase()
    await restore(url, RELEASED.replace(/^(GRANT|REVOKE|ALTER .* OWNER TO) .*$/gm, ''))
    const candidate = await testCandidate({ url })
    await candidate.db.query(LEDGER)
    expect(await doctorSays(url)).toMatchObject([{ level: 'fault', text: expect.stringMatching('grants are missing') }])
    const legacy = await legacyLogin(postgres, candidate, 'ALL ON customers, notes')
    await expectRepaired(candidate, legacy)
    await candidate.db.query(`REVOKE ALL ON ${J}.armed_until FROM PUBLIC`)
    expect((await legacy.query('TRUNCATE customers')).command).toBe('TRUNCATE')
  })

  it('works with the released journal, advises an upgrade, and clears it', async () => {
    const url = await freshDatabase()
    await restore(url, RELEASED.replace(/^ALTER .* OWNER TO .*$/gm, ''))
    const candidate = await testCandidate({ url })
    expect(await doctorSays(url)).toMatchObject([{ level: 'warning', text: expect.stringMatching('earlier release') }])
    const reply = await candidate.rehearse('SELECT 1')
    expect(await candidate.legacy(reply, 'DELETE FROM customers')).toMatchObject({ complete: true })
    await candidate.shared.clearJournal()
    expect(await candidate.shared.journalStatus()).toMatchObject({ logging: false, entries: 0 })
  })

  // A server that starts from another's files has an empty log, as a replica does.
  it('says that a standby has no entries, and has lapsed once that is promoted', async () => {
    const server = await startPostgres()
    onTestFinished(() => server.close())
    const url = await freshDatabase(server.url)
    const setUp = await connect(url)
    await setUp.query(LEDGER).finally(() => setUp.end())
    const candidate = await withJournal({ url })
    for (const connection of [candidate.db, candidate.pool]) connection.on('error', () => {})
    const { prediction } = await candidate.rehearse('SELECT 1', { watchMs: 100_000 })
    await candidate.db.query(FORGOTTEN)
    writeFileSync(join(server.folder, 'data/standby.signal'), '')
    await server.restart()
    const shared = adminOf(candidate)
    expect((await shared.journalStatus()).fault).toMatch('standby')
    await postgres.administer(url, 'SELECT pg_promote()')
    await shared.pruneJournal()
    expect(await shared.readLegacyWrites(prediction, { ms: 10_000 })).toMatchObject(LAPSED)
    const promoted = await testCandidate({ url })
    expect(await promoted.legacy(await promoted.rehearse('SELECT 1'), FORGOTTEN)).toMatchObject({ complete: true })
  })
})
