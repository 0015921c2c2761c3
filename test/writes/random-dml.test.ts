import fc from 'fast-check'
import { expect, it } from 'vitest'
import { IS_MYSQL_9 } from '../servers/versions.js'
import { describeEngines } from './contract.js'
import { mysqlDml } from './mysql-dml.js'
import { mariadb } from './mysql-engine.js'
import { postgresDml } from './postgres-dml.js'
import { MODES, startCandidate } from './setup.js'

const DML = { postgres: postgresDml, mariadb: mysqlDml }

/** On MySQL 9.6 the journal cannot know the cascades of these. */
const ERRATIC = /^(REPLACE( INTO)?|UPDATE IGNORE) `?(single|twice)/

const small = fc.integer({ min: 0, max: 11 })
const text = fc.oneof(
  fc.constantFrom(null, '', ' ', '"', '""', '\\', '\\"', ',', '(,)', 'NULL', "it's", '원\n장'),
  fc.string({ maxLength: 4 }),
)
const number = fc.constantFrom('1', '1.10', '9007199254740993', '0.10000000000000000001', '-5', null)

function statementOf({ TABLES, FORMS }) {
  const table = fc.constantFrom(...TABLES)
  const values = fc.record({ t: table, u: table, i: small, j: small, v: text, n: number })
  return fc
    .tuple(fc.constantFrom(...FORMS), values, fc.boolean())
    .map(([form, given, prepared]) => [...form(given), prepared])
    .filter(([sql]) => !(IS_MYSQL_9 && ERRATIC.test(sql)))
}

/** Everything that the caller gets to see. */
async function play(client, statements, show, mayPrepare) {
  const seen = []
  for (const statement of [...statements, ['COMMIT', false]]) {
    const [sql, values] = statement.slice(0, -1)
    const method = mayPrepare && values && statement.at(-1) ? 'execute' : 'query'
    seen.push(await client[method](sql, values).then(show, ({ code }) => code))
  }
  return seen
}

function minus(these, those) {
  const left = those.map((row) => JSON.stringify(row))
  return these
    .map((row) => JSON.stringify(row))
    .filter((row) => !left.includes(row) || !left.splice(left.indexOf(row), 1))
    .sort()
}

function sides(changes) {
  const side = (name) =>
    changes
      .filter((change) => change[name])
      .map(({ table, [name]: { a, b, v, n } }) => JSON.stringify([table, a, b, v, n]))
      .sort()
  return { gone: side('before'), come: side('after') }
}

describeEngines('random DML', (engine) => {
  const { SCHEMA, RESET, DUMP, show } = DML[engine.server]
  const statement = statementOf(DML[engine.server])
  const mayPrepare = engine === mariadb

  it.each(MODES)('is predicted as the difference between dumps, and gives the same results (%s)', async (mode) => {
    const candidate = await startCandidate({ engine, schema: SCHEMA, mode })
    const property = fc.asyncProperty(
      fc.array(statement, { minLength: 1, maxLength: 7, size: 'max' }),
      async (statements) => {
        await candidate.db.query(RESET)
        const before = await candidate.rows(DUMP)
        const reply = await candidate.rehearse(async (pool) => {
          const client = await pool.connect()
          return play(client, statements, show, mayPrepare).finally(() => client.release())
        })
        expect(reply.stop).toBeUndefined()
        expect(await candidate.rows(DUMP)).toEqual(before)

        const legacy = await candidate.legacy(reply, async () =>
          expect(reply.value).toEqual(await play(candidate.db, statements, show, mayPrepare)),
        )
        const after = await candidate.rows(DUMP)
        const difference = { gone: minus(before, after), come: minus(after, before) }
        expect(sides(reply.prediction.changes)).toEqual(difference)
        expect(reply.prediction.unfollowed).toEqual([])
        expect(sides(legacy.changes)).toEqual(difference)
        expect(legacy.complete).toBe(mode === 'journal')
      },
    )
    await fc
      .assert(property, { seed: Number(process.env.SEED ?? 20270102), numRuns: Number(process.env.RUNS ?? 150) })
      .finally(candidate.close)
  })
})
