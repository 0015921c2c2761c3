import { stringify } from 'csv-stringify/sync'
import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { judgeWith, maskedOutcomeOf, outcomeOf } from '../../../test/harness/judge.js'
import { CONTEXT, typed, uuid } from '../../../test/harness/responses.js'

const ndjson = (text) => typed('application/x-ndjson', text)
const csv = (text) => typed('text/csv', text)
const kept = (response, add = []) => judgeWith({ masking: { add, exempt: [] } }).masker.observation(response).body

describe('NDJSON', () => {
  it.each([
    ['{"a":1,"b":2}\n{"a":2}\n', '{ "b":2, "a":1.0 }\r\n\r\n{"a":2}', 'match'],
    ['{"a":1}\n{"a":2}\n', '{"a":1}\n{"a":3}\n', 'value $.body[1].a'],
    ['{"a":1}\n{"a":2}\n', '{"a":2}\n{"a":1}\n', 'order $.body'],
    ['{"a":1}\n{"a":2}\n', '{"a":1}\n', 'missing $.body[1]'],
    ['{"a":1}\n', '[{"a":1}]\n', 'type $.body[0]'],
    ['{"a":1}\n{"a":2}', '{"a":1}\n{"a":', 'text $.body line 2'],
  ])('%j against %j is: %s', (legacy, candidate, outcome) => {
    for (const judge of [outcomeOf, maskedOutcomeOf]) expect(judge(ndjson(legacy), ndjson(candidate))).toBe(outcome)
  })

  it('takes rules and masking on each line', () => {
    const lines = (n) =>
      ndjson([n, n + 1].map((i) => JSON.stringify({ ref: uuid(i), memo: 'rent', pin: 4711 })).join('\n'))
    expect(outcomeOf(lines(1), lines(5), { rules: [{ at: '$.body[*].ref', as: 'uuid' }] })).toBe('match')
    expect(kept(lines(1), ['$.body[*].memo'])).not.toMatch(/rent|4711/)
  })
})

describe('CSV', () => {
  it.each([
    ['id,fee\n1,10\n', '"id","fee"\r\n"1","10"', 'match'],
    ['id,fee\n1,10\n2,20\n', 'id,fee\n1,10\n2,20.0\n', 'value $.body[2].fee'],
    ['id;memo\n1;"a\nb"\n2;1,5\n', 'id;memo\n1;"a\nc"\n2;1,5\n', 'value $.body[1].memo'],
    ['id,fee\n1,10\n2,20\n', 'id,fee\n2,20\n', 'missing $.body[1]'],
    ['id,fee\n1,10\n', 'fee,id\n10,1\n', 'value $.body[0]'],
    ['id,fee\n1,10\n', 'id;fee\n1;10\n', 'value $.body[0]'],
    ['\ufeffid,fee\n1,10\n', 'id,fee\n1,10\n', 'value $.body[0]'],
    ['id,fee\n1,10\nTotal 10\n', 'id,fee\n1,10\nTotal 11\n', 'value $.body[2].id'],
    ['1,10\n2,20\n', '1,11\n2,20\n', 'value $.body[0][1]'],
    ['a,a\n1,2\n', 'a,a\n3,2\n', 'value $.body[1].a[0]'],
    ['a,b\n1,2,3\n', 'a,b\n1,2,4\n', "value $.body[1]['column 3']"],
    ['May\n\nid;fee\n1;10\n', 'June\n\nid;fee\n1;11\n', 'value $.body[0]; value $.body[3].fee'],
    ['1,10\n', '1;10\n', 'text $.body line 1'],
    ['id,memo\n1,"a"\n', 'id,memo\n1,"a\n', 'text $.body line 2'],
  ])('%j against %j is: %s', (legacy, candidate, outcome) => {
    for (const judge of [outcomeOf, maskedOutcomeOf]) expect(judge(csv(legacy), csv(candidate))).toBe(outcome)
  })

  it('takes rules and waivers on a column, and on the order of rows', () => {
    const rules = [
      { at: '$.body[*].ref', as: 'uuid' },
      { at: '$.body', as: 'unordered', key: 'id' },
    ]
    const waivers = [{ at: '$.body[*].fee', tolerance: 0.01, reason: 'Rounding', by: 'ledger-team' }]
    const legacy = csv(`id,ref,fee\n1,${uuid(1)},0.10\n2,${uuid(2)},5\n`)
    const candidate = csv(`id,ref,fee\n2,${uuid(3)},5\n1,${uuid(4)},0.11\n`)
    expect(outcomeOf(legacy, candidate, { rules, waivers })).toBe('waived')
    expect(outcomeOf(legacy, candidate, { rules })).toBe('value $.body[1].fee')
  })

  it('is masked by the names of its columns and by paths, in the body and in its differences', () => {
    const table = (n) => csv(`\ufeffpassword;memo;fee\nhunter${n};rent${n};10\nshort${n}\n`)
    expect(kept(table(1), ['$.body[*].memo'])).toMatch(
      /^\ufeffpassword;memo;fee\n\[secret:\w+\];\[masked:\w+\];10\n\[secret/,
    )
    expect(kept(csv('1,rent\n2,tax\n'), ['$.body[*][1]'])).not.toMatch(/rent|tax/)
    const aged = (n) => csv(`password,30\nhunter${n},5\n`)
    const broken = (n) =>
      n === 1 ? csv('id,password\r\n1,"a\nb"\r\n2,hunter1') : csv('id,password\n1,"c"\n2,hunter2\n3,"')
    for (const body of [table, aged, broken]) {
      const judge = judgeWith({ masking: { add: ['$.body[*].memo'], exempt: [] } })
      const { differences } = judge.compare({ legacy: body(1), candidate: body(2), context: CONTEXT })
      const evidence = judge.masker.evidence(CONTEXT.request, body(1), body(2), differences)
      expect(JSON.stringify(evidence)).not.toMatch(/hunter|rent|short/)
    }
  })

  it('matches exactly when the cells are equal, masked or not', () => {
    const cell = fc.constantFrom('', 'a', 'b', '1', ' a', '"', ',', ';;', '\n', '\r')
    const table = fc.array(fc.array(cell, { minLength: 2, maxLength: 3 }), { minLength: 1, maxLength: 3 })
    const property = fc.property(table, cell, fc.nat(), (rows, other, n) => {
      const changed = rows.map((cells, i) => (i === n % rows.length ? cells.with(n % cells.length, other) : cells))
      const legacy = csv(stringify(rows, { quoted_match: /[;\r]/ }))
      const candidate = csv(stringify(changed, { quoted: true, quoted_empty: true, record_delimiter: 'windows' }))
      const isEqual = JSON.stringify(rows) === JSON.stringify(changed)
      for (const judge of [outcomeOf, maskedOutcomeOf]) expect(judge(legacy, candidate) === 'match').toBe(isEqual)
    })
    fc.assert(property, { seed: 1, numRuns: 300 })
  })
})
