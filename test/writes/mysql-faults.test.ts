import { readFileSync } from 'node:fs'
import { afterAll, beforeAll, expect, it } from 'vitest'
import { openSharedDatabase } from '../../packages/journal/shared-database.js'
import { describeWith } from '../servers/describe-with.js'
import { type MariadbServer, startMariadb, versionOf } from '../servers/index.js'
import { code, testCandidate } from './contract.js'
import { CHARGE, doctorSays, expectNoticed, expectRepaired, FORGOTTEN, legacyLogin } from './journal-faults.js'
import { mariadb, runClient, runDump } from './mysql-engine.js'
import { brief } from './setup.js'

const J = 'understudy_journal'
const RELEASED = readFileSync(new URL('../released/fixtures/journal.mariadb.sql', import.meta.url), 'utf8')
const EVERY_WRITE = `${FORGOTTEN}; UPDATE notes SET n = 0; DELETE FROM notes WHERE body = 'b'`

// The probe and TRUNCATE are counted for the whole server, so they would disturb the tests on the shared one.
describeWith(['mariadb'], 'a damaged journal on MySQL or MariaDB', () => {
  let server: MariadbServer
  beforeAll(async () => {
    server = await startMariadb()
  })
  afterAll(() => server.close())
  const candidateOn = (options) => testCandidate({ engine: mariadb, server: server.url, ...options })
  const legacyOf = (candidate) => legacyLogin(mariadb, candidate, 'SELECT, INSERT, UPDATE, DELETE ON *')

  async function onRestored(dump) {
    const url = await mariadb.freshDatabase(server.url)
    await runClient(url, dump)
    return candidateOn({ url })
  }

  /** A candidate whose journal a user of its own has installed. */
  async function withInstaller() {
    const candidate = await candidateOn()
    const { role, url } = await mariadb.newLogin(candidate, 'installer', 'ALL ON *')
    const installer = openSharedDatabase(url)
    await installer.installJournal().finally(installer.close)
    return { candidate, role }
  }

  it.each([
    ['a dropped log', `DROP TABLE ${J}_log`, /part of it is missing/],
    ['a dropped switch', `DROP TABLE ${J}_switch`, /part of it is missing/],
    ['an altered log', `ALTER TABLE ${J}_log ADD more int`, /could not be logged/],
  ])('is noticed and repaired, and fails no write: %s', async (_, damage, fault) => {
    const candidate = await candidateOn({ mode: 'journal' })
    const legacy = await legacyOf(candidate)
    const earlier = await candidate.rehearse('SELECT 1')
    await candidate.db.query(damage)
    await expectNoticed(candidate, legacy, earlier, fault)
    await expectNoticed(candidate, legacy, await candidate.rehearse(CHARGE), fault)
    expect((await legacy.query(FORGOTTEN))[0]).toMatchObject({ affectedRows: 1, warningStatus: 0 })
    await expectRepaired(candidate, legacy)
  })

  it.each(['INSERT', 'SELECT'])("is noticed and repaired when the triggers' user has lost %s", async (right) => {
    const { candidate, role } = await withInstaller()
    const legacy = await legacyOf(candidate)
    const reply = await candidate.rehearse('SELECT 1')
    await mariadb.administer(candidate.url, `REVOKE ${right} ON * FROM ${role}`)
    await expectNoticed(candidate, legacy, reply, new RegExp(`${right} command denied`))
    await expectRepaired(candidate, legacy)
  })

  it("is noticed and repaired when the triggers' user is gone", async () => {
    const { candidate, role } = await withInstaller()
    await mariadb.administer(candidate.url, `DROP USER ${role}`)
    expect(await doctorSays(candidate.url)).toMatchObject([{ level: 'fault', text: expect.stringContaining(role) }])
    await expectRepaired(candidate, await legacyOf(candidate))
  })

  it('takes every write after one table was restored alone, and is noticed and repaired', async () => {
    const candidate = await onRestored(await runDump((await candidateOn({ mode: 'journal' })).url, 'notes'))
    const legacy = await legacyOf(candidate)
    expect(await code(legacy.query(EVERY_WRITE))).toBe('ok')
    await expectNoticed(candidate, legacy, await candidate.rehearse('SELECT 1'), /part of it is missing/)
    await expectRepaired(candidate, legacy)
  })

  it('does not hide a deadlock that strikes inside a trigger, and ends the transaction', async () => {
    const schema = `${mariadb.LEDGER} INSERT INTO orders (account_id) VALUES (3)`
    const candidate = await candidateOn({ mode: 'journal', schema })
    const legacy = await legacyOf(candidate)
    await candidate.rehearse('SELECT 1')
    // The server gives up the transaction that has written less.
    await candidate.db.query(`BEGIN; UPDATE orders SET fee = 1; ${Array(20).fill(FORGOTTEN).join('; ')}`)
    await legacy.query(`BEGIN; ${CHARGE}`)
    const outcomes = await Promise.all(
      [legacy.query('DELETE FROM accounts WHERE id = 3'), candidate.db.query(CHARGE)].map(code),
    )
    expect(outcomes).toEqual(['40001', 'ok'])
  })

  it('works after a whole dump was restored under another name', async () => {
    const candidate = await onRestored(await runDump((await candidateOn({ mode: 'journal' })).url))
    const read = await candidate.legacy(await candidate.rehearse('SELECT 1'), FORGOTTEN)
    expect([brief(read.changes), read.complete]).toEqual([['notes - > forgotten,7'], true])
  })

  it('is repaired after two tables swapped names', async () => {
    const candidate = await candidateOn({ mode: 'journal', schema: `${mariadb.LEDGER} CREATE TABLE memos LIKE notes` })
    await candidate.db.query('RENAME TABLE notes TO t, memos TO notes, t TO memos')
    await expectNoticed(candidate, candidate.db, await candidate.rehearse(CHARGE), /not cover memos, notes/)
    await expectRepaired(candidate, candidate.db)
  })

  it('uses the released journal only where its triggers can run, and upgrades it', async () => {
    // MySQL knows neither MariaDB's first line nor one of its SQL modes.
    const candidate = await onRestored(RELEASED.replace(/^\/\*M!.*$/gm, '').replaceAll('NO_AUTO_CREATE_USER,', ''))
    const hasMd5 = versionOf('mariadb') !== 'mysql-9.6'
    await candidate.db.query('INSERT INTO customers (id) VALUES (70)')
    const read = await candidate.legacy(
      await candidate.rehearse('SELECT 1'),
      'UPDATE customers SET id = 71 WHERE id = 70',
    )
    expect([read.changes.length, read.complete]).toEqual(hasMd5 ? [2, true] : [0, false])
    expect(await doctorSays(candidate.url)).toMatchObject([
      { level: hasMd5 ? 'warning' : 'fault', text: expect.stringContaining('earlier release') },
    ])
    await candidate.db.query(mariadb.LEDGER)
    await expectRepaired(candidate, candidate.db)
    expect(await code(candidate.db.query('UPDATE customers SET id = 72 WHERE id = 71'))).toBe('ok')
  })
})
