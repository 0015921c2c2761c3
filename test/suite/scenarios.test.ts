// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the placeholders of scenarios
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import pg from 'pg'
import { afterEach, beforeAll, expect, it, vi } from 'vitest'
import type { Checked } from '../../packages/suite/scenarios/check.js'
import { evidenceLine } from '../../packages/suite/scenarios/evidence.js'
import { ROOT, SECRET } from '../harness/command.js'
import { describeWith } from '../servers/describe-with.js'
import { freshDatabase, freshRedis } from '../servers/index.js'
import { type Project, project } from './project.js'

const start = `node ${JSON.stringify(join(ROOT, 'test/suite/shop.mjs'))}`
const SCHEMA = `
  create table orders (id uuid primary key, note text, email text, state text, made_at timestamptz default now());
  create table lines (id serial primary key, order_id uuid references orders, item text, shipped boolean);
  create table stock (item text primary key, count int, made_at timestamptz default now(), changed_at timestamptz default now());
  insert into stock values ('pen', 5);`
const NOTE = `"'); drop table lines; -- $(touch pwned) \`touch pwned\` \${token}`
const SUITE = {
  legacy: { start },
  candidate: { start },
  database: { setup: 'schema.sql' },
  stubs: { mail: [{ on: 'POST /send', status: 202 }] },
  secrets: ['MAIL_KEY'],
  rules: [
    { at: '$.body.token', as: 'pattern', pattern: '.{16,}' },
    { at: '$.body.password', as: 'password-hash' },
  ],
}
const ORDER = [
  { request: 'POST /login', keep: { token: '$.body.token' } },
  {
    request: 'POST /orders',
    headers: { authorization: 'Bearer ${token}' },
    json: { note: NOTE.replace('${', () => '$${') },
    expect: { '$.status': 200 },
    keep: { order: '$.body.id', line: '$.body.lineId', link: '$.headers.location' },
  },
  { request: 'POST /ship', json: { line: '${line}', order: '${order}' }, wait: '30ms' },
  { request: 'GET ${link}', keep: { note: '$.body.note' } },
  { run: 'printf %s "$note"', output: true, expect: { '$.body': '${note}' } },
  { sql: 'select count(*) as n from orders where note = ${note}', expect: [{ n: 1 }] },
]
const faults = (checked?: Checked) =>
  checked?.steps.flatMap(({ differences }) => differences.map(({ kind, place }) => `${kind} ${place}`))

describeWith(['postgres', 'redis'], 'scenarios', () => {
  let shop: Project
  let postgres: string
  let baseline: string
  const withQuirks = async (QUIRKS: string, name = 'order', more = {}, env = {}) => {
    shop.write({ 'suite.yaml': { ...SUITE, ...more, candidate: { start, env: { QUIRKS, ...env } } } })
    return (await shop.check(name))[0] as Checked
  }
  const setSecrets = () => vi.stubEnv('UNDERSTUDY_SECRET', SECRET).stubEnv('MAIL_KEY', 'the-key-of-the-recorder')
  afterEach(() => void setSecrets())

  beforeAll(async () => {
    setSecrets()
    postgres = await freshDatabase()
    const own = { steps: [{ request: 'POST /lines', json: { id: 7 } }] }
    shop = project(
      {
        'suite.yaml': SUITE,
        'schema.sql': SCHEMA,
        'scenarios/order.yaml': { steps: ORDER },
        'scenarios/own.yaml': own,
      },
      { postgres },
    )
    expect((await shop.record()).map((each) => each.file ?? [each.why, faults(each)])).toEqual(['written', 'written'])
    baseline = readFileSync(join(shop.folder, 'baselines/order.yaml'), 'utf8')
  })

  it('a baseline holds responses, rows and calls, and no secret', () => {
    expect(baseline).toMatch(/stub: mail/)
    expect(baseline).toMatch(/email: "\[email:/)
    expect(baseline).not.toMatch(/ada@|the-key-of|[\da-f]{32}|127\.0\.0\.1/)
  })

  it("a text stays text in a shell step and in SQL, and a colleague's credentials make no difference", async () => {
    vi.stubEnv('MAIL_KEY', 'the-key-of-a-colleague')
    const checked = await withQuirks('')
    expect([checked.outcome, faults(checked)]).toEqual(['preserved', []])
    expect(checked.steps[5]?.kept.response?.body).toBe(NOTE)
    expect(shop.git('status', '--short')).not.toContain('pwned')
    expect(evidenceLine(checked)).toMatch(
      /^order: preserved \| baseline run-\w+ .*now run-\w+ \| saw .*lines 3.* 1 call.*\$\.body\.token \(pattern\)/,
    )
  })

  it('rows that were inserted in another order are paired, and stay paired in later steps', async () => {
    expect(faults(await withQuirks('other-order'))).toEqual([])
  })

  it.each([
    ['wrong-email', 'value $.rows.orders[*].email'],
    ['short-token', 'shape $.body.token'],
    ['cheap-hash', 'value $.body.password'],
    ['no-mail', 'missing $.calls.mail[*]'],
    ['wrong-mail', 'value $.calls.mail[*].body.text'],
    ['fresh-time', 'value $.body.made_at'],
    ['late-write', 'value $.rows.stock[*].count'],
    ['other-order first-line', 'value $.body.lineId'],
    ['other-order ships-other', 'missing $.rows.lines[*].shipped'],
  ])('a candidate with the quirk %s is not preserved', async (quirks, fault) => {
    const checked = await withQuirks(quirks)
    expect(checked.outcome).toBe('changed')
    expect(faults(checked)).toContain(fault)
  })

  it("an id that the client chose is not paired with the sequence's", async () => {
    expect(faults(await withQuirks('own-id', 'own'))).toEqual(['value $.rows.lines[*].id'])
  })

  it("a candidate that serves the baseline's token back does not match", async () => {
    const ECHO = /\[email:\w+\]/.exec(baseline)?.[0]
    expect(faults(await withQuirks('echo', 'order', {}, { ECHO }))).toContain('value $.rows.orders[*].email')
  })

  it('a table that the journal does not cover fails the run', async () => {
    expect(await withQuirks('hidden-table')).toMatchObject({
      outcome: 'failed',
      why: expect.stringContaining('public.hidden'),
    })
  })

  it('a waiver is named with its author, and is never called preserved', async () => {
    const waivers = [{ at: '$.calls.mail[*].body.text', by: 'mail-team', reason: 'New wording' }]
    expect(evidenceLine(await withQuirks('wrong-mail', 'order', { waivers }))).toMatch(
      /^order: waived .*waived \$\.calls\.mail\[\*\]\.body\.text by mail-team/,
    )
  })

  it('another secret proves nothing', async () => {
    vi.stubEnv('UNDERSTUDY_SECRET', 'another secret than that of the recording')
    expect(await withQuirks('')).toMatchObject({
      outcome: 'unproven',
      why: expect.stringContaining('UNDERSTUDY_SECRET'),
    })
  })

  it('recording again changes nothing, and what legacy does not repeat is no baseline', async () => {
    shop.write({ 'suite.yaml': SUITE })
    expect((await shop.record('order'))[0]?.file).toBe('unchanged')
    shop.write({ 'suite.yaml': { ...SUITE, rules: SUITE.rules.slice(1) } })
    const [recorded] = await shop.record('order')
    expect([recorded?.file, faults(recorded)]).toEqual([undefined, ['value $.body.token']])
    expect(readFileSync(join(shop.folder, 'baselines/order.yaml'), 'utf8')).toBe(baseline)
  })

  it('a named template is only copied, and an edit to it makes baselines stale', async () => {
    const url = await freshDatabase()
    const query = async (sql: string) => {
      const client = new pg.Client(url)
      await client.connect()
      return client.query(sql).finally(() => client.end())
    }
    await query(SCHEMA)
    const suite = { ...SUITE, database: { template: url.split('/').at(-1) } }
    const copy = project(
      { 'suite.yaml': suite, 'scenarios/own.yaml': { steps: [{ request: 'POST /lines', json: { id: 7 } }] } },
      { postgres },
    )
    await copy.record()
    expect((await copy.check())[0]?.outcome).toBe('preserved')
    expect(
      (await query("select from lines union all select from pg_namespace where nspname ~ 'understudy'")).rowCount,
    ).toBe(0)
    await query('update stock set count = 6')
    expect((await copy.check())[0]?.why).toContain('another data set')
  })

  it('simulations side by side each read their own time from Redis', async () => {
    const job = `node -e "import('${join(ROOT, 'dist/packages/clock/now.js')}').then(async ({ now }) => console.log((await now()).toISOString()))"`
    const steps = (year: number) => [
      {
        every: 'month',
        from: `${year}-01-31`,
        to: `${year}-03-01`,
        steps: [{ run: `UNDERSTUDY_NOW= ${job}`, expect: { '$.body': '${now}' } }],
      },
    ]
    const files = {
      'suite.yaml': { candidate: { start } },
      'scenarios/a.yaml': { steps: steps(2028) },
      'scenarios/b.yaml': { steps: steps(2030) },
    }
    const checks = await project(files, { redis: (await freshRedis()).url }).check()
    expect(checks.map(({ outcome, why }) => why ?? outcome)).toEqual(['verified', 'verified'])
  })
})
