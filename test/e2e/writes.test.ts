import { connect } from 'node:net'
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest'
import { metric } from '../harness/cluster.js'
import { run } from '../harness/command.js'
import { type Ledger, placeOrder, startLedger, write } from '../harness/ledger.js'
import { type Serve, startServe } from '../harness/serve.js'
import { inParallel, startSystem } from '../harness/system.js'
import { describeWith } from '../servers/describe-with.js'

describeWith(['postgres'], 'serve with a shared database', () => {
  let ledger: Ledger
  let serve: Serve
  beforeAll(async () => {
    ledger = await startLedger()
    serve = await startServe({
      ...ledger.systems,
      flags: ['--database', ledger.database, '--rehearsal-timeout', '10s', '--turn-timeout', '10s'],
    })
  })
  afterAll(() => ledger.close())

  /** Makes writes on a new API, one after another, and gives its counts. */
  async function verified(name: string, scripts: object[], settings = {}) {
    await serve.api.declare({ name: `POST /${name}`, mode: 'write', ...settings })
    for (const script of scripts) expect(await write(`${serve.proxy}/${name}`, script)).toBe(200)
    return serve.api.settled(`POST /${name}`, scripts.length)
  }
  const places = async (name: string) =>
    (await serve.api.findings(`POST /${name}`)).map(({ kind, place }) => `${kind} ${place}`).sort()

  it('matches a correct write every time, whatever ids and times it generates, and commits it once', async () => {
    expect(await verified('correct', Array(20).fill({ sql: placeOrder(7) }))).toEqual({ match: 20 })
    expect(await ledger.count('orders where fee = 7')).toBe(20)
  })

  it('finds a different, a missing and an extra row, and keeps them masked', async () => {
    const legacy = `insert into orders (fee) values (1); update accounts set card = '4111111111111111' where id = 2`
    const candidate = `insert into orders (fee) values (2); insert into audit values (1, 'holder@example.com')`
    expect(await verified('wrong', [{ legacy, candidate }])).toEqual({ mismatch: 1 })
    expect(await places('wrong')).toEqual([
      'extra $.rows.audit[*]',
      'missing $.rows.accounts[*].card',
      'value $.rows.orders[*].fee',
    ])
    const example = (await serve.api.get(`/findings/${(await serve.api.findings('POST /wrong'))[0].id}`)).examples[0]
    expect(example.write.rows.find(({ table }) => table === 'accounts')).toMatchObject({
      key: { id: '2' },
      before: { card: null },
    })
    expect(example.write.statements.join()).toMatch(/insert into audit values \(\?, \?\)/i)
    expect(JSON.stringify(example)).not.toMatch(/4111111111111111|holder@/)
  })

  it('applies rules and waivers to rows', async () => {
    const sql = 'insert into audit values (1, gen_random_uuid())'
    const settings = {
      rules: [{ at: '$.rows.audit[*].note', as: 'uuid' }],
      waivers: [{ at: '$.rows.lines', reason: 'Retired', by: 'ledger-team' }],
    }
    const scripts = [{ sql }, { candidate: sql, legacy: `${sql}; insert into lines (item) values ('x')` }]
    expect(await verified('ruled', scripts, settings)).toEqual({ match: 1, waived: 1 })
  })

  it('catches what legacy writes in the settle time, and is inconclusive about what comes after it', async () => {
    const audit = `insert into audit values (1, 'late')`
    const script = { candidate: audit, legacy: { sql: 'select 1 limit 0', later: { sql: audit, ms: 150 } } }
    expect(await verified('settled', [script], { settleMs: 700 })).toEqual({ match: 1 })
    expect(await verified('late', [script], { settleMs: 0 })).toEqual({ inconclusive: 1, 'late-write': 1 })
  })

  it('blocks an outbound call, and does not blame the candidate for failing on it', async () => {
    const mail = await startSystem()
    onTestFinished(mail.close)
    expect(await verified('mailing', [{ sql: { sql: 'select 1', call: mail.url } }])).toEqual({
      inconclusive: 1,
      'blocked-call': 1,
    })
    expect(mail.seen).toHaveLength(1)
  })

  it.each([
    ['overlapped', `insert into audit values (2, 'other')`, { inconclusive: 1, rival: 1 }],
    ['overtaken', 'select 1', { mismatch: 1 }],
  ])(
    'is inconclusive when a request without a turn overlaps, but only if that one wrote (%s)',
    async (name, sql, counts) => {
      await serve.api.declare({ name: `POST /${name}`, mode: 'write', settleMs: 500 })
      await write(`${serve.proxy}/${name}`, { legacy: placeOrder(9), candidate: placeOrder(10) })
      await write(`${serve.proxy}/undeclared`, { sql })
      expect(await serve.api.settled(`POST /${name}`, 1)).toEqual(counts)
    },
  )

  it('gives concurrent writes turns, lets the rest pass, and sends each to legacy once', async () => {
    await serve.api.declare({ name: 'POST /busy', mode: 'write' })
    await inParallel(60, 30, () => write(`${serve.proxy}/busy`, { sql: placeOrder(11) }))
    const counts = await serve.api.settled('POST /busy', 60)
    expect(counts['no-turn']).toBeGreaterThan(0)
    expect((counts.match ?? 0) + (counts.inconclusive ?? 0) + counts['no-turn']).toBe(60)
    expect(await ledger.count('orders where fee = 11')).toBe(60)
  })

  it('honours ratio, and tells a write by its body', async () => {
    expect(await verified('unsampled', [{ sql: 'select 1' }], { ratio: 0 })).toEqual({ skipped: 1, ratio: 1 })
    await serve.api.declare({ name: 'POST /rpc pay', when: { body: 'method', equals: 'pay' }, mode: 'write' })
    await write(`${serve.proxy}/rpc`, { method: 'pay', sql: placeOrder(12), padding: 'x'.repeat(500_000) })
    expect(await serve.api.settled('POST /rpc pay', 1)).toEqual({ match: 1 })
  })

  it('sends legacy a write whose client left during the rehearsal', async () => {
    await serve.api.declare({ name: 'POST /left', mode: 'write' })
    const body = JSON.stringify({ legacy: placeOrder(13), candidate: { sql: placeOrder(13), waitMs: 1500 } })
    const socket = connect(Number(new URL(serve.proxy).port), '127.0.0.1').on('error', () => {})
    socket.write(`POST /left HTTP/1.1\r\nHost: a\r\nContent-Length: ${body.length}\r\n\r\n${body}`)
    // A client that only closes its own side is still answered.
    setTimeout(() => socket.resetAndDestroy(), 500)
    expect(await serve.api.settled('POST /left', 1)).toEqual({ skipped: 1, aborted: 1 })
    await expect.poll(() => ledger.count('orders where fee = 13')).toBe(1)
  })

  it('verifies 10,000 rows, and skips a write past the limit', async () => {
    const rows = (count: number) => ({
      sql: `insert into lines (item) select 'item ' || n % 5000 from generate_series(1, ${count}) n`,
    })
    expect(await verified('bulk', [rows(10_000)], { settleMs: 200 })).toEqual({ match: 1 })
    expect(await verified('too-bulky', [rows(60_000)])).toEqual({ skipped: 1, 'too-large': 1 })
  })

  it('halts all rehearsals when the candidate commits, until an operator resumes them', async () => {
    // No application can make the library commit on PostgreSQL, so this one reports it as the database would.
    const script = { legacy: 'select 1', candidate: { stop: { reason: 'committed', detail: 'for the test' } } }
    expect(await verified('leaky', [script])).toEqual({ error: 1, committed: 1 })
    await serve.printed(/All rehearsals are halted/)
    expect((await serve.api.get('/settings')).halted).toMatchObject({ apiId: (await serve.api.api('POST /leaky')).id })
    await expect.poll(() => metric(serve.admin, 'understudy_rehearsals_halted')).toBe(1)
    expect(await verified('halted', [{ sql: 'select 1' }])).toEqual({ skipped: 1, halted: 1 })
    await serve.api.changeGlobal({ halted: null })
    expect(await verified('resumed', [{ sql: 'select 1' }])).toEqual({ match: 1 })
  })

  describe('and the journal command', () => {
    const journal = (action: string) => run(['journal', action, '--database', ledger.database])

    it('names a table that came later, and no write is a match until it is covered', async () => {
      await ledger.db.query('create table newer (n int)')
      expect(await journal('status')).toMatchObject({ code: 1, stdout: expect.stringContaining('public.newer') })
      expect(await verified('uncovered', [{ sql: placeOrder(14) }])).toEqual({ partial: 1, unfollowed: 1 })
      expect(await places('uncovered')).toEqual(['unfollowed $.rows.newer'])
      expect(await journal('install')).toMatchObject({
        code: 0,
        stdout: expect.stringContaining('covers all 5 tables'),
      })
    })

    it('removes it, after which a correct write is partial and a wrong one is still found', async () => {
      expect((await journal('remove')).code).toBe(0)
      const scripts = [{ sql: placeOrder(15) }, { legacy: placeOrder(15), candidate: placeOrder(16) }]
      expect(await verified('unjournaled', scripts)).toEqual({ partial: 1, 'no-journal': 1, mismatch: 1 })
    })

    it('says what is wrong with a database that it cannot reach', async () => {
      const { code, stderr } = await run(['journal', 'status', '--database', `${ledger.database}_absent`])
      expect([code, stderr]).toEqual([2, expect.stringMatching(/^understudy: --database: .* does not exist\n$/)])
    })
  })
})
