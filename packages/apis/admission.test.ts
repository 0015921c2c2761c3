import { describe, expect, it } from 'vitest'
import { configSchema } from '../model/settings/settings.js'
import { snapshotOf } from '../model/settings/snapshot.js'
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
