import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { scratchFolder } from '../../../test/harness/command.js'
import { readConfig } from './config.js'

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
    ['apis:\n  - name: GET /a\n    ratio: 25', ':3: apis[0].ratio must be at most 1'],
    ['apis:\n  - name: GET /a\n    ratio: 25%', ':3: apis[0].ratio must be a number'],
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
