import fc from 'fast-check'
import { expect, it, onTestFinished } from 'vitest'
import { describeWith } from '../../../test/servers/describe-with.js'
import { freshDatabase } from '../../../test/servers/index.js'
import { connect } from '../../../test/writes/setup.js'
import { parseRow } from './row-text.js'

const columns = (count) => Array.from({ length: count }, (_, i) => ({ name: String(i), type: 'text' }))

it('refuses a row that has other columns', () => {
  expect([parseRow('(1,2)', columns(1)), parseRow('(1,2)', columns(3))]).toEqual([undefined, undefined])
})

describeWith(['postgres'], 'a row that the server printed', () => {
  it('is read back value for value', async () => {
    const client = await connect(await freshDatabase())
    onTestFinished(() => client.end())
    const value = fc.option(fc.string({ unit: fc.constantFrom(...'"\\,() \na원'), maxLength: 5 }))
    const property = fc.asyncProperty(fc.array(value, { minLength: 1, maxLength: 4 }), async (values) => {
      const { rows } = await client.query(`SELECT ROW(${values.map((_, i) => `$${i + 1}::text`)})::text`, values)
      expect(parseRow(rows[0].row, columns(values.length))).toEqual({ ...values })
    })
    await fc.assert(property, { seed: 3, numRuns: 1000 })
  })
})
