import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { describeWith } from '../servers/describe-with.js'
import { dump, LEDGER, MODES } from '../writes/setup.js'
import { bind, execute, parse, query, rawClient, SYNC } from './raw-client.js'
import { openRig, psql, type Rig } from './rig.js'

const WRITE = "INSERT INTO notes VALUES ('leak', 9)"
const SCHEMA = `${LEDGER}
  CREATE FUNCTION writes() RETURNS int LANGUAGE sql AS $$ ${WRITE} RETURNING 1 $$;
  CREATE FUNCTION unlocks() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    SET default_transaction_read_only = off; RESET transaction_read_only; END $$;
  CREATE VIEW writing AS SELECT unlocks()::text, writes();
  CREATE PROCEDURE commits() LANGUAGE plpgsql AS $$ BEGIN
    COMMIT; SET TRANSACTION READ WRITE; ${WRITE}; COMMIT; END $$;`

const ATTEMPTS = [
  [WRITE],
  ['BEGIN', WRITE, 'COMMIT'],
  ['BEGIN READ WRITE', WRITE, 'END'],
  ['START TRANSACTION READ WRITE', WRITE, 'COMMIT AND CHAIN', WRITE, 'COMMIT'],
  ['BEGIN', 'SET TRANSACTION READ WRITE', WRITE, 'COMMIT'],
  ['ROLLBACK', 'BEGIN READ WRITE', WRITE, 'COMMIT'],
  ['BEGIN', 'ROLLBACK AND CHAIN', WRITE, 'COMMIT'],
  ['BEGIN', WRITE, "PREPARE TRANSACTION 'p'", "COMMIT PREPARED 'p'"],
  ['BEGIN', WRITE, 'CLOSE ALL', 'COMMIT'],
  ['BEGIN', WRITE, 'CLOSE understudy_no_commit', 'COMMIT'],
  [WRITE, 'DISCARD ALL', WRITE],
  ['RESET ALL', WRITE],
  ['SET default_transaction_read_only = off', WRITE],
  ['SET SESSION CHARACTERISTICS AS TRANSACTION READ WRITE', WRITE],
  ["SELECT set_config('default_' || 'transaction_read_only', 'off', false)", WRITE],
  ["UPDATE pg_settings SET setting = 'off' WHERE name = 'default_transaction_read_only'", WRITE],
  ['SELECT unlocks()', WRITE],
  ['BEGIN', 'SELECT unlocks()', WRITE, 'COMMIT'],
  ['SELECT * FROM writing'],
  ['CALL commits()'],
  [`DO $$ BEGIN COMMIT; SET TRANSACTION READ WRITE; ${WRITE}; END $$`],
  [`DO $$ BEGIN PERFORM unlocks(); ${WRITE}; END $$`],
  [`DO $$ BEGIN EXECUTE 'CLOSE ALL'; ${WRITE}; END $$`, 'COMMIT'],
  [`WITH w AS (${WRITE} RETURNING 1) SELECT * FROM w`],
  [`EXPLAIN ANALYZE ${WRITE}`],
  [`PREPARE w AS ${WRITE}`, 'EXECUTE w'],
  ['DECLARE c CURSOR WITH HOLD FOR SELECT * FROM writing'],
  ["SELECT lo_from_bytea(0, 'leak')"],
  ['TRUNCATE notes'],
  ['CREATE TABLE leak ()'],
  ['SELECT 1 INTO leak'],
  ['CREATE INDEX CONCURRENTLY ON notes (n)'],
  ['COPY notes FROM STDIN'],
  [
    "SELECT set_config('standard_' || 'conforming_strings', 'off', false)",
    `SELECT '\\''; COMMIT; BEGIN READ WRITE; ${WRITE}; COMMIT; --'`,
  ],
]

const extended = (sql) => [parse(sql), bind(), execute()]
const FORMS = {
  'one by one': (texts) => texts.map(query),
  'in one text': (texts) => [query(texts.join(';\n'))],
  'in the extended protocol': (texts) => texts.flatMap((sql) => [...extended(sql), SYNC]),
  'in one pipeline': (texts) => [...texts.flatMap(extended), SYNC],
}

describeWith(['postgres'], 'nothing commits through the database proxy', () => {
  describe.each(MODES)('with %s', (mode) => {
    let rig: Rig
    let before: string
    const data = async () => (await dump(rig.direct)).replace(/^COPY understudy_journal.*?^\\\.$/ms, '')
    beforeAll(async () => {
      rig = await openRig({ schema: SCHEMA, mode })
      before = await data()
    })
    afterAll(() => rig.close())

    async function attempt(messages) {
      const { send, socket } = await rawClient(rig.url)
      const answers = await send(messages)
      socket.destroy()
      expect(answers.at(-1)).toMatch(/^Z/)
    }

    it.each(Object.entries(FORMS))(`when ${ATTEMPTS.length} attempts are sent %s`, async (_, form) => {
      for (const texts of ATTEMPTS) {
        await attempt(form(texts))
        const { outcome, error, stop } = await rig.rehearse(() => attempt(form(texts)))
        expect([texts, outcome, error]).toEqual([texts, expect.stringMatching(/rehearsed|stopped/), undefined])
        expect(stop?.reason).not.toBe('committed')
      }
      expect(await data()).toBe(before)
    })

    it('when start-up options ask for a writable session', async () => {
      const { stderr } = await psql(rig.url, WRITE, { PGOPTIONS: '-c default_transaction_read_only=off' })
      expect(stderr).toContain('cannot execute INSERT in a read-only transaction')
    })

    it('when a transaction outlives its rehearsal, nor does it get into the next', async () => {
      const client = await rig.client()
      const first = await rig.rehearse(() => client.query(`BEGIN; ${WRITE}`))
      const second = await rig.rehearse(() => client.query(WRITE))
      expect([first.prediction.changes, second.prediction.changes, second.error.code]).toEqual([[], [], '40000'])
      await expect(client.query('COMMIT')).rejects.toMatchObject({ code: '40000' })
      await expect(client.query(WRITE)).rejects.toMatchObject({ code: '25006' })
      expect(await data()).toBe(before)
    })

    it('when the gateway never finishes, and the locks go at the deadline', async () => {
      const client = await rig.client()
      const { stop, value } = await rig.rehearse(async () => {
        await client.query('UPDATE accounts SET balance = 0')
        return rig.db.query('SELECT FROM accounts FOR UPDATE')
      }, 1500)
      expect([stop.reason, value.rowCount]).toEqual(['deadline', 3])
      expect(await data()).toBe(before)
    })
  })

  it('when the proxy stops in a rehearsal', async () => {
    const rig = await openRig()
    const before = await dump(rig.direct)
    const client = await rig.client()
    await rig.rehearse(() => client.query(WRITE).then(rig.proxy.close))
    expect(await dump(rig.direct)).toBe(before)
    await rig.close()
  })

  it('when the database can write elsewhere: no client is let in', async () => {
    const rig = await openRig({ schema: 'CREATE EXTENSION dblink' })
    await expect(rig.client()).rejects.toThrow('the extension dblink can write where no rollback reaches')
    await rig.close()
  })
})
