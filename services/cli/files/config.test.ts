import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { scenarioSchema } from '../../../packages/suite/scenarios/scenario.js'
import { suiteSchema } from '../../../packages/suite/scenarios/suite.js'
import { scratchFolder } from '../../../test/harness/command.js'
import { followConfig, readConfig, readYaml } from './config.js'

const file = join(scratchFolder(), 'understudy.yaml')
function read(content: string | Buffer) {
  writeFileSync(file, content)
  return readConfig(file)
}

describe('a config file', () => {
  const clean = 'apis:\n  - name: GET /a/:id\n    mode: off\n    window: { from: "09:00", to: "15:30", zone: UTC }\n'

  it('reads the same as people save and type it', () => {
    const expected = read(clean)
    expect(read(`\uFEFF${clean.replaceAll('\n', '\r\n')}`)).toEqual(expected)
    expect(read(clean.replaceAll('\n', '\r'))).toEqual(expected)
    expect(read(JSON.stringify(expected, null, '\t'))).toEqual(expected)
    expect(read(clean.replace('GET /a/:id', 'get  /a/{id}').replace('off', 'Off').replaceAll('"', ''))).toEqual(
      expected,
    )
  })

  it.each([
    [
      'apis:\n  - name: GET /a\n    ratio: 25',
      ':3: apis[0].ratio must be a share from 0 to 1, such as 0.25, or a percentage',
    ],
    ['defaults:\n  ratio: 0,25', ':2: defaults.ratio must be a share from 0 to 1'],
    ['defaults:\n  window: "9:00-18:00"', ':2: defaults.window must be written as { from: "09:00", to: "18:00", zone:'],
    ['defaults:\n  window: { from: 9:00, to: 18:00, zone: BST }', 'such as Europe/London: the abbreviation BST'],
    ['defaults:\n  window: { from: 9:00, to: 18:00, zone: est }', 'such as America/New_York'],
    ['defaults:\n  window: { from: 9:00, to: 18:00, zone: UTC, days: Mo-Fr }', 'must be days such as [mon, wed] or'],
    ['defaults:\n  window: { from: 9:00, to: 18:00, zone: UTC, day: mon }', 'day is not known here; use one of from,'],
    [
      'apis:\n  - { name: GET /users/{id}, mode: off }',
      ":2: this is not valid YAML or JSON: inside { } or [ ], a value with brackets needs quotes. Write 'GET /users/{id}'",
    ],
    ['rules: [{ as: uuid, at: $.body.items[*].id }]', "Write '$.body.items[*].id'"],
    ['masking: { add: [$.body.a, $.body.b[0]] }', "Write '$.body.b[0]'"],
    ['apis:\n  - name: GET /a\n\n    ration: 1', ':4: apis[0].ration is not known here; use one of name, when, mode,'],
    ['apis:\n  - mode: read', ':2: apis[0].name is required'],
    ['apis:\n  - name: /a', ':2: apis[0].name must be an HTTP method and a path template'],
    ['apis:\n  - name: GET /a/:x\n  - name: GET /a/:y', ':3: apis[1].name is the same API as "GET /a/:x"'],
    ['apis:\n  - { name: GET /a, mode: on }', ':2: apis[0].mode must be one of off, read, write'],
    [
      'defaults:\n  window: { from: "09:00", to: "10:00", zone: Seoul }',
      ':2: defaults.window.zone must be an IANA time zone',
    ],
    ['defaults:\n  window: { from: 9am, to: "10:00", zone: UTC }', ':2: defaults.window.from must be a time of day'],
    ['defaults:\n  mode: read', ':2: defaults.mode is not known here'],
    ['defaults:\n  candidate:\n    headers: { Authorization: Bearer x }', 'looks like a credential'],
    ['defaults:\n  candidate:\n    headers: { a: { env: UNDERSTUDY_SECRET } }', 'starts with CANDIDATE_'],
    ['apis:\n  - name: POST /rpc\n    when: { body: method, equals: a }', ':2: apis[0].name needs a label'],
    ['apis:\n  - name: GET /main.do list', ':2: apis[0].name needs a "when"'],
    ['paused: true\npaused: false', ':2: this is not valid YAML or JSON'],
    ['apis:\n\t- name: GET /a', ':2: this is not valid YAML or JSON: Tabs'],
    ['- name: GET /a', ':1: the file must be a map of settings'],
    ['# nothing yet\n', 'is empty'],
    [Buffer.from('\uFEFFpaused: true', 'utf16le'), 'is not UTF-8 text. Save it as UTF-8.'],
  ])('with a mistake is refused with its place: %j', (content, message) => {
    expect(() => read(content)).toThrow(message)
  })
})

it.each(['0010', '0x1F', '0o17', '1e3', '1.50', '+1', '-0', '12345678901234567890'])(
  'keeps %s as it was typed',
  (typed) => {
    const { apis, defaults } = read(`
    defaults: { ratio: 0.50, success: { at: $.body.code, equals: [&code ${typed}, 7, true] } }
    apis:
      - name: POST /rpc a
        when: { body: code, equals: ${typed} }
        persistedQueries: [*code]
        candidate: { headers: { x-branch: ${typed}, x-test: True, x-gone: null } }`)
    expect(defaults).toMatchObject({ ratio: 0.5, success: { equals: [typed, 7, true] } })
    expect(apis[0]).toMatchObject({
      when: { equals: typed },
      persistedQueries: [typed],
      candidate: { headers: { 'x-branch': typed, 'x-test': 'True', 'x-gone': null } },
    })
  },
)

it.each([
  ['ratio: "10%"', { ratio: 0.1 }],
  ['ratio: 0.7 %', { ratio: 0.007 }],
  ['ratio: "0.5", maxPerSecond: "20"', { ratio: 0.5, maxPerSecond: 20 }],
  ['verify: Off, candidate: { keepHost: "true" }', { verify: false, candidate: { keepHost: true } }],
  ['window: { from: 9:00, to: 18:00, zone: UTC, days: Mon-Wed }', { window: { days: ['mon', 'tue', 'wed'] } }],
  [
    'window: { from: 9:00, to: 18:00, zone: CET, days: [Sat–Mon, wed] }',
    { window: { days: ['sat', 'sun', 'mon', 'wed'] } },
  ],
])('accepts %s', (typed, defaults) => {
  expect(read(`defaults: { ${typed} }`)).toMatchObject({ defaults })
})

it("keeps a suite's codes as they were typed", () => {
  writeFileSync(
    file,
    `steps:
      - request: POST /customers
        headers: { x-branch: 007 }
        form: { zip: 01234, tel: +15550100, amount: 1.10, 010: True }
        expect: { $.status: 200, $.headers.x-version: 1.10, $.body.zip: 01234 }
      - { request: POST /customers, json: { zip: 01234, tel: [+15550100], amount: 0.50, count: -3, new: true } }`,
  )
  expect(readYaml(file, scenarioSchema).steps).toMatchObject([
    {
      headers: { 'x-branch': '007' },
      form: { zip: '01234', tel: '+15550100', amount: '1.10', '010': 'True' },
      expect: { '$.status': 200, '$.headers.x-version': '1.10', '$.body.zip': '01234' },
    },
    { json: { zip: '01234', tel: ['+15550100'], amount: 0.5, count: -3, new: true } },
  ])
  writeFileSync(file, 'legacy: { start: a, env: { UMASK: 022 } }\nstubs: { sms: [{ on: GET /, body: 0000 }] }')
  expect(readYaml(file, suiteSchema)).toMatchObject({
    legacy: { env: { UMASK: '022' } },
    stubs: { sms: [{ body: '0000' }] },
  })
})

it('says in the log that the store does not take the file, until it does', async () => {
  const messages = []
  const note = (_, message) => messages.push(message)
  const apply = () => (messages.length > 0 ? Promise.resolve() : Promise.reject(new Error('read-only')))
  const stop = await followConfig(file, {}, apply, { info: note, warn: note, error: note })
  await expect.poll(() => messages.at(-1), { timeout: 10_000 }).toBe('The config file is in force')
  stop()
  expect(messages[0]).toBe('Applying the config file fails, and is tried again until it works')
})
