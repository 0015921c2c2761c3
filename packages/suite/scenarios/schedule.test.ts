// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the placeholders of scenarios
import fc from 'fast-check'
import { expect, it } from 'vitest'
import { parseOrExplain, placeOf } from '../../runtime/usage-error.js'
import { scenarioSchema } from './scenario.js'
import { scheduleOf } from './schedule.js'
import { filledRequest, filledSql } from './variables.js'

const schedule = (...steps: object[]) =>
  scheduleOf({ name: 's', ...parseOrExplain(scenarioSchema, { steps }, placeOf) })
const job = { run: 'job' }

it('a monthly repeat from the 31st takes the last day of shorter months, in its own zone', () => {
  const planned = schedule({ every: 'month', from: '2028-01-31T00:30+09:00', to: '2028/3/31', steps: [job] })
  expect(planned.map(({ label }) => label)).toEqual(['job on 2028-01-31', 'job on 2028-02-29', 'job on 2028-03-31'])
  expect(planned[1]?.clock?.ms).toBe(Date.parse('2028-02-28T15:30Z'))
})

it('a daily repeat takes a step only when it is due', () => {
  const steps = [
    { run: 'a', when: 'last' },
    { run: 'b', when: 1 },
    { run: 'c', when: '2100-02-27' },
  ]
  expect(schedule({ every: 'day', from: '2100-02-26', to: '2100-03-01', steps }).map(({ label }) => label)).toEqual([
    'c on 2100-02-27',
    'a on 2100-02-28',
    'b on 2100-03-01',
  ])
})

it.each([
  [{ clock: '2027-02-29' }, 'steps[0].clock must be a date'],
  [{ clock: '01/02/2027' }, 'steps[0].clock must be a date'],
  [{ clock: '2027-01-02 09:00' }, 'a time with its zone'],
  [{ request: 'GET http://elsewhere.example/' }, 'a method and a path'],
  [{ request: 'GET /', expects: {} }, 'steps[0].expects is not known here'],
  [{ request: 'POST /', json: { id: 2 ** 60 } }, 'more than 15 digits'],
  [{ get: '/' }, 'must have one of request, run, sql, clock, every'],
  [{ every: 'day', from: '2028-01-01', to: '2027-01-01', steps: [job] }, 'never takes the step'],
  [{ every: 'day', from: '2028-01-01', to: '9999-01-01', steps: [job] }, 'limit of 200,000 steps'],
])('the step %j is refused', (step, message) => {
  expect(() => schedule(step)).toThrow(message)
})

it('any kept text arrives as it is in a path, JSON, a form and SQL', () => {
  const arrives = fc.property(fc.string({ unit: 'grapheme', minLength: 1 }), (text) => {
    const variables = new Map([['v', text]])
    const { url, body } = filledRequest({ request: 'POST /a/${v}?q=${v}', json: { v: '<${v}>' } }, variables)
    expect(url.split(/[/?=]/).map(decodeURIComponent)).toEqual(['', 'a', text, 'q', text])
    expect(JSON.parse(String(body))).toEqual({ v: `<${text}>` })
    const form = filledRequest({ request: 'POST /', form: { v: '${v}' } }, variables)
    expect([...new URLSearchParams(String(form.body))]).toEqual([['v', text]])
    expect(filledSql('select ${v}', variables)).toEqual(['select $1', [text]])
  })
  fc.assert(arrives, { seed: 7 })
})
