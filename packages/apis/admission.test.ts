import { describe, expect, it } from 'vitest'
import { configSchema } from '../model/settings/settings.js'
import { forBroadcast, settingsToDeclare, snapshotOf } from '../model/settings/snapshot.js'
import { whyNotAdmitted } from './admission.js'
import { createDirectory } from './directory.js'

function admission(settings: object, global: object = {}) {
  const config = configSchema.parse({ ...global, apis: [{ name: 'GET /a', maxPerSecond: 1_000_000, ...settings }] })
  const directory = createDirectory(snapshotOf(config, false))
  return (headers: string[] = [], now = 0, sharers = 1) =>
    whyNotAdmitted(directory, directory.named('GET /a'), { method: 'GET', url: '/a', headers }, now, sharers)
}
const admitted = (times: number, ask: (n: number) => unknown) =>
  Array.from({ length: times }, (_, n) => n).filter((n) => ask(n) === undefined)

describe('the verify switch', () => {
  const snapshotWith = (...apis: object[]) => snapshotOf(configSchema.parse({ apis }), false)
  function ask(snapshot, method: string) {
    const directory = createDirectory(snapshot)
    const request = { method, url: '/a', headers: [] }
    const api = directory.settle(request, 200)
    return [whyNotAdmitted(directory, api, request, 0, 1), api.isRead, directory.verifiesWrites]
  }

  it.each([
    ['GET', { verify: false }, ['off', true, false]],
    ['GET', { verify: true, mode: 'off' }, ['off', false, false]],
    ['POST', { verify: false, mode: 'read' }, ['off', true, false]],
    ['POST', { verify: true, mode: 'read' }, [undefined, true, false]],
    ['POST', { verify: false, mode: 'write' }, ['off', false, false]],
    ['POST', { verify: true, mode: 'write' }, [undefined, false, true]],
    ['POST', { verify: true }, ['unsafe-method', false, false]],
  ])('leaves what a %s with %o is', (method, settings, expected) => {
    expect(ask(snapshotWith({ name: `${method} /a`, ...settings }), method)).toEqual(expected)
  })

  it('covers HEAD, and can be off by default', () => {
    expect(ask({ ...snapshotWith({ name: 'GET /a', verify: false }), verifyDiscovered: true }, 'HEAD')[0]).toBe('off')
    expect(admission({}, { defaults: { verify: false } })()).toBe('off')
    expect(admission({ verify: true }, { defaults: { verify: false } })()).toBeUndefined()
  })

  it('turns on a discovered GET with separate roles, which is exported as a read that is off until then', () => {
    const snapshot = snapshotWith({ name: 'GET /a' })
    const [api] = snapshot.apis
    api.declared = false
    expect([ask(snapshot, 'GET'), settingsToDeclare(snapshot, api)]).toEqual([['off', true, false], { verify: false }])
    api.settings.verify = true
    expect(ask(snapshot, 'GET')[0]).toBeUndefined()
  })

  it('also stops a gateway that does not know it', () => {
    const sentToOld = (config: object) =>
      JSON.parse(JSON.stringify(forBroadcast(snapshotOf(configSchema.parse(config), true))), (key, value) =>
        key === 'verify' ? undefined : value,
      )
    expect(ask(sentToOld({ apis: [{ name: 'POST /a', mode: 'write', verify: false }] }), 'POST')[0]).toBe('ratio')
    const optIn = sentToOld({ defaults: { verify: false }, apis: [{ name: 'POST /a', mode: 'read', verify: true }] })
    expect([ask(optIn, 'GET')[0], ask(optIn, 'POST')[0]]).toEqual(['ratio', undefined])
  })
})

describe('admission', () => {
  it('names what keeps a request out', () => {
    expect(admission({})()).toBeUndefined()
    expect(admission({}, { paused: true })()).toBe('paused')
    expect(admission({ mode: 'off' })()).toBe('off')
    expect(admission({ ratio: 0 })()).toBe('ratio')
    expect(admission({ window: { from: '09:00', to: '10:00', zone: 'UTC' } })()).toBe('window')
  })

  it("lets an API's own settings beat the defaults", () => {
    const defaults = { ratio: 0, window: { from: '09:00', to: '10:00', zone: 'UTC' } }
    expect(admission({ ratio: 1, window: null }, { defaults })()).toBeUndefined()
    expect(admission({ window: null }, { defaults })()).toBe('ratio')
  })

  it('takes the share that the ratio says', () => {
    const ask = admission({ ratio: 0.25 })
    expect(admitted(40_000, () => ask()).length / 40_000).toBeCloseTo(0.25, 1)
  })

  it('keeps a user in or out as a whole, and in when the ratio is raised', () => {
    const byCookie = (ratio: number) => {
      const ask = admission({ ratio, sampleBy: { cookie: 'user' } })
      return admitted(2000, (n) => ask(['Cookie', `superuser=1; user=${n}`]))
    }
    const byHeader = admission({ ratio: 0.2, sampleBy: { header: 'X-User' } })
    expect(byCookie(0.2).length / 2000).toBeCloseTo(0.2, 1)
    expect(admitted(2000, (n) => byHeader(['x-user', `${n}`]))).toEqual(byCookie(0.2))
    expect(byCookie(0.5)).toEqual(expect.arrayContaining(byCookie(0.2)))
  })

  it('holds the maximum rate, shared among gateways', () => {
    const alone = admission({ maxPerSecond: 100 })
    const oneOfFour = admission({ maxPerSecond: 100 })
    // One second's burst, then ten seconds at the rate.
    expect(admitted(10_000, (ms) => alone([], ms)).length).toBeCloseTo(1100, -1)
    expect(admitted(10_000, (ms) => oneOfFour([], ms, 4)).length).toBeCloseTo(275, -1)
  })
})
