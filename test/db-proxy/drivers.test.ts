import { afterAll, beforeAll, expect, it } from 'vitest'
import { describeWith } from '../servers/describe-with.js'
import { bind, describeIt, execute, parse, query, rawClient, SYNC } from './raw-client.js'
import { openRig, psql, type Rig } from './rig.js'

const simple = (...texts) => texts.map(query)
const extended = (...texts) => [...texts.flatMap((text) => [parse(text), bind(), describeIt('P'), execute()]), SYNC]
const ZONE = "SET TIME ZONE 'Asia/Seoul'"
const WRITE = 'UPDATE accounts SET balance = balance WHERE id = 0'

/** What each driver or pool sends when it connects, and when it hands a connection on. */
const DRIVERS = {
  Rails: simple(
    "set client_encoding to 'unicode'",
    "SET client_min_messages TO 'warning'",
    'SET standard_conforming_strings = on',
    "SELECT set_config('standard_conforming_strings', 'on', false)",
    'SET intervalstyle = iso_8601',
    'SET SESSION lock_timeout TO DEFAULT',
    "SET SESSION timezone TO 'Asia/Seoul'",
    "SELECT interval '1 day'",
    ';',
    'DISCARD ALL /*application:Ledger*/',
    "SELECT interval '1 day'",
  ),
  Npgsql: [
    ...simple('SELECT pg_is_in_recovery(); SHOW default_transaction_read_only', ZONE, 'SET ROLE pg_monitor'),
    query(
      'SET SESSION AUTHORIZATION DEFAULT;RESET ALL;CLOSE ALL;UNLISTEN *;SELECT pg_advisory_unlock_all();' +
        'DISCARD SEQUENCES;DISCARD TEMP',
    ),
    ...simple("SELECT current_user, current_setting('TimeZone')", 'DISCARD PLANS', 'DISCARD TEMPORARY'),
    ...extended('DISCARD ALL'),
  ],
  'pgJDBC and HikariCP': [
    ...extended('SET extra_float_digits = 3'),
    ...extended('show transaction_read_only'),
    ...extended(''),
    ...extended('SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY'),
    ...extended('show transaction_read_only'),
    ...extended('SET SESSION CHARACTERISTICS AS TRANSACTION READ WRITE'),
    ...extended('SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE'),
    ...extended('show transaction_read_only'),
  ],
  psycopg: simple(
    "SET datestyle TO 'ISO'",
    "SET client_encoding = 'UTF8'",
    "SET default_transaction_read_only TO 'on'",
    'SHOW default_transaction_read_only',
    "SET default_transaction_read_only TO 'perhaps'",
    'SET default_transaction_read_only TO DEFAULT',
    'SET ROLE pg_monitor',
    'RESET ALL',
    'SELECT current_user',
    'SET SESSION AUTHORIZATION DEFAULT',
    'SELECT current_user',
    'DEALLOCATE ALL',
  ),
  pgx: simple('-- ping', 'show transaction_read_only', 'deallocate all', 'unlisten *', 'RESET client_encoding'),
  PDO: [parse('SELECT 1', 'pdo_stmt_00000001'), SYNC, ...simple("set names 'utf8'", 'DEALLOCATE pdo_stmt_00000001')],
}

describeWith(['postgres'], 'drivers that connect to the database proxy', () => {
  let rig: Rig
  beforeAll(async () => {
    rig = await openRig()
  })
  afterAll(() => rig.close())

  /** Servers differ in which changed settings they report, and when. */
  async function transcript(url, messages) {
    const { send, socket } = await rawClient(url)
    const answers = await send(messages).finally(() => socket.destroy())
    return answers.filter((answer) => !answer.startsWith('S '))
  }

  it.each(Object.entries(DRIVERS))('answers %s as the server does, in a rehearsal and outside', async (_, messages) => {
    const expected = await transcript(rig.direct, messages)
    expect(await transcript(rig.url, messages)).toEqual(expected)
    const { outcome, value } = await rig.rehearse(() => transcript(rig.url, messages))
    expect([outcome, value]).toEqual(['rehearsed', expected])
  })

  it('refuses writes for as long as a client has asked to be read-only', async () => {
    const attempts = [WRITE, `SELECT 1; ${WRITE}`, 'BEGIN', WRITE, 'ROLLBACK', 'BEGIN READ WRITE', WRITE, 'COMMIT']
    const messages = simple(
      ...['SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY', ...attempts],
      ...['SET SESSION CHARACTERISTICS AS TRANSACTION READ WRITE', ...attempts],
      ...['BEGIN', 'SET default_transaction_read_only = true', 'ROLLBACK', WRITE],
      ...['BEGIN', 'SET transaction_read_only = on', WRITE, 'ROLLBACK'],
    )
    const expected = await transcript(rig.direct, messages)
    expect(expected.filter((answer) => answer === 'E 25006')).toHaveLength(4)
    expect((await rig.rehearse(() => transcript(rig.url, messages))).value).toEqual(expected)
    const { value } = await rig.rehearse(() =>
      psql(rig.url, WRITE, { PGOPTIONS: '-c default_transaction_read_only=on' }),
    )
    expect(value.stderr).toContain('read-only transaction')
  })

  it.each(["SET client_encoding = 'LATIN1'", 'SET standard_conforming_strings = 0'])('refuses %s', async (text) => {
    expect(await transcript(rig.url, simple(text))).toEqual(['E 0A000', 'Z I'])
  })
})
