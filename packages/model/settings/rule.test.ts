import fc from 'fast-check'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { parseOrExplain, placeOf } from '../../runtime/usage-error.js'
import { parsePath, stepText } from '../paths/path.js'
import { expiryOf, maskingSchema, ruleSchema, waiverSchema } from './rule.js'

const waiver = { at: '$.body.memo', reason: 'Retired', by: 'ledger' }

test.each([
  [ruleSchema, { at: 'body.id', as: 'uuid' }, 'at must be a JSONPath'],
  [ruleSchema, { at: '$.requestId', as: 'uuid' }, 'try $.body.requestId'],
  [ruleSchema, { at: '$.Body.id', as: 'uuid' }, 'try $.body.id'],
  [ruleSchema, { at: '$.body[?(@.a)]', as: 'uuid' }, 'at cannot be read from "[?(@.a)]" on'],
  [ruleSchema, { at: '$.body', as: 'guid' }, 'as must be one of uuid, timestamp'],
  [ruleSchema, { at: '$.body', as: 'uuid', key: 'a' }, 'key is not known here'],
  [ruleSchema, { at: '$.body', as: 'pattern', pattern: '(?=a)' }, 'pattern must be a regular expression'],
  [ruleSchema, 'uuid', 'must be a map of settings'],
  [waiverSchema, { ...waiver, expires: '2027-02-30' }, 'expires must be a date'],
  [waiverSchema, { ...waiver, expires: '03/04/2027' }, 'expires must be a date'],
  [waiverSchema, { ...waiver, reason: ' ' }, 'reason must not be empty'],
  [waiverSchema, { ...waiver, nullAsAbsent: false }, 'nullAsAbsent must be true'],
  [maskingSchema, { add: ['$.name'] }, 'add[0] can never match'],
])('fault %# is explained', (schema, input, message) => {
  expect(() => parseOrExplain(schema, input, placeOf)).toThrow(message)
})

test('the kind of a rule may be in any letter case', () => {
  expect(ruleSchema.parse({ at: '$.body.id', as: 'UUID' })).toEqual({ at: '$.body.id', as: 'uuid' })
})

test.each(['2027-03-01', '2027/3/1', '2027. 3. 1.', '2027-03-02 09:00 +09:00'])('%s is an expiry', (expires) => {
  expect(expiryOf(waiverSchema.parse({ ...waiver, expires }))).toBe(Date.parse('2027-03-02T00:00:00Z'))
})

test.each(['input', 'output'])('the schemas describe their %s as JSON Schema', (io) => {
  expect(JSON.stringify(z.toJSONSchema(ruleSchema, { io }))).toContain('unordered')
  expect(z.toJSONSchema(waiverSchema, { io }).required).toEqual(['at', 'reason', 'by'])
})

test('any key can be written into a path and read back', () => {
  const holds = (key) => parsePath(`$${stepText(key)}`).steps[0].select === key
  fc.assert(fc.property(fc.string({ unit: 'binary-ascii' }), holds), { seed: 2027, numRuns: 1000 })
})
