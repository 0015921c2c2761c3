import { describe, expect, it } from 'vitest'
import { refusalOf } from '../../model/traffic/refusals.js'
import { refusalWatch } from './refusals.js'

function seeded(seed: number) {
  return () => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0
    return seed / 2 ** 32
  }
}
const legacyWith = (counts: object) => ({ answers: 1000, clientError: 0, signIn: 0, redirect: 0, ...counts })

/** The number of the first write, one each second, at which refusals are too common. */
function firstAlarm(
  legacy,
  refusalAt: (n: number) => unknown,
  clientAt = (n: number) => ['proxy', `${n}`],
  total = 2000,
) {
  const watch = refusalWatch(0.05, false)
  for (let n = 1; n <= total; n++) {
    if (watch.report({ refusal: refusalAt(n) || undefined, at: n * 1000, client: clientAt(n) }, legacy)) return n
  }
}

describe('refusals are too common', () => {
  it('at the twentieth, where legacy refuses none', () => {
    expect(firstAlarm(legacyWith({}), () => 'clientError')).toBe(20)
    expect(
      firstAlarm(
        legacyWith({}),
        () => 'clientError',
        () => ['proxy', ''],
      ),
    ).toBe(20)
    expect(firstAlarm(legacyWith({}), (n) => n % 5 === 0 && 'redirect')).toBeLessThan(110)
  })

  it("at twice legacy's 30%, and never at the same share", () => {
    const [random, legacy] = [seeded(1), legacyWith({ clientError: 300 })]
    expect(firstAlarm(legacy, () => random() < 0.6 && 'clientError')).toBeLessThan(250)
    expect(firstAlarm(legacy, () => random() < 0.3 && 'clientError', undefined, 100_000)).toBeUndefined()
    expect(firstAlarm(undefined, () => random() < 0.3 && 'clientError')).toBeUndefined()
  })

  it('when a form that redirects on success comes to refuse, or to redirect to a login page', () => {
    const legacy = legacyWith({ redirect: 1000 })
    expect(['clientError', 'signIn', 'redirect'].map((kind) => firstAlarm(legacy, () => kind))).toEqual([
      20,
      20,
      undefined,
    ])
    expect(firstAlarm(undefined, () => 'redirect')).toBeUndefined()
  })

  it('not for one client, by credentials or by address, while others are served', () => {
    const isBad = (n: number) => n > 10 && n % 20 > 0
    const refusalAt = (n: number) => isBad(n) && 'clientError'
    expect(firstAlarm(legacyWith({}), refusalAt, (n) => ['proxy', isBad(n) ? 'bad' : `${n}`])).toBeUndefined()
    expect(firstAlarm(legacyWith({}), refusalAt, (n) => [isBad(n) ? 'bad' : 'office', `${n}`])).toBeUndefined()
  })

  it('but for two clients that are both refused, or the only one left', () => {
    const refusalAt = (n: number) => n > 100 && 'clientError'
    expect(firstAlarm(legacyWith({}), refusalAt, (n) => ['proxy', `${n % 2}`])).toBeLessThan(145)
    expect(firstAlarm(legacyWith({}), refusalAt, (n) => ['proxy', n > 100 ? 'last' : `${n}`])).toBe(396)
  })
})

it.each([
  [200, '', undefined],
  [304, '', undefined],
  [429, '', 'clientError'],
  [303, '/authors/7?from=login', 'redirect'],
  [302, '/accounts/login/?next=/', 'signIn'],
  [302, '/users/sign_in', 'signIn'],
  [302, '/member/loginForm.do;jsessionid=1', 'signIn'],
  [302, '/admin/auth/user/', 'redirect'],
  [302, '/catalog-info/7', 'redirect'],
  [302, 'https://id.example/oauth2/authorize', 'signIn'],
])('takes a %d to "%s" as %s', (status, location, refusal) => {
  expect(refusalOf(status, () => ['Location', location])).toBe(refusal)
})
