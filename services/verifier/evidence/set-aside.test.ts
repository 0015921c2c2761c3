import { describe, expect, it } from 'vitest'
import { assessOutcomes } from '../../../test/harness/evidence.js'
import { answerOf, readVerifier } from '../../../test/harness/verifier.js'
import { backlogExcuser } from './slowness.js'

const against = async (read: object, settings = {}) =>
  assessOutcomes(await readVerifier(settings)(read)).standing.against

it('3,300 good reads, then 600 that kill the connection, are not ready', async () => {
  const verify = readVerifier()
  const outcomes = []
  for (let n = 0; n < 3900; n++) {
    const legacy = answerOf({ id: n })
    outcomes.push(...(await verify({ url: `/a/${n}`, legacy, candidate: n < 3300 ? legacy : 'unreachable' })))
  }
  const { standing, readiness } = assessOutcomes(outcomes)
  expect(standing.against.backoff + standing.against.unreachable).toBe(600)
  expect(readiness.state).toBe('unproven')
})

it("a 304 counts against the candidate only if it is the candidate's", async () => {
  const headers = ['if-modified-since', 'Sat, 02 Jan 2027 10:00:00 GMT']
  const [whole, notModified] = [answerOf({ a: 1 }), answerOf('', 304)]
  expect(await against({ headers, legacy: notModified, candidate: whole })).toEqual({})
  expect(await against({ headers, legacy: whole, candidate: notModified })).toEqual({ 'not-modified': 1 })
})

it('an answer that is too large, or too deep to compare, counts against the candidate', async () => {
  const deep = JSON.parse(`${'['.repeat(300)}${']'.repeat(300)}`)
  expect(await against({ legacy: answerOf([]), candidate: 'too-large' })).toEqual({ 'too-large': 1 })
  expect(await against({ legacy: answerOf([]), candidate: answerOf(deep) })).toEqual({ 'too-large': 1 })
})

describe('a retry', () => {
  const standingAfter = async (legacy: unknown[], candidate: unknown[]) => {
    const answers = (bodies) => bodies.map((body) => (typeof body === 'number' ? answerOf({}, body) : answerOf(body)))
    const verify = readVerifier({ retry: { attempts: 1, delayMs: 0 } })
    const { standing } = assessOutcomes(await verify({ legacy: answers(legacy), candidate: answers(candidate) }))
    return [standing.match, standing.mismatch, standing.against]
  }

  it('clears a mismatch if legacy then gives what the candidate gave', async () => {
    expect(await standingAfter([{ n: 1 }, { n: 2 }], [{ n: 2 }, { n: 2 }])).toEqual([1, 0, {}])
    expect(await standingAfter([{ n: 1 }, 404], [404, 404])).toEqual([0, 0, {}])
  })

  it('clears it even if other data has changed since', async () => {
    const lists = (...all: string[]) => all.map((items) => ({ items: [...items] }))
    expect(await standingAfter(lists('a', 'abc'), lists('ab', 'abc'))).toEqual([1, 0, {}])
  })

  it('gives no second chance to an answer that legacy never gave', async () => {
    expect(await standingAfter([{ n: 1 }, { n: 2 }], [{ n: 99 }, { n: 2 }])).toEqual([0, 0, { 'after-retry': 1 }])
    expect(await standingAfter([{ n: 1 }, { n: 2 }], [{ n: 98 }, { n: 99 }])).toEqual([0, 0, { noise: 1 }])
    expect(await standingAfter([{ n: 1 }, 401], [500, 401])).toEqual([0, 0, { 'legacy-status-changed': 1 }])
    const [right, wrong] = [[{ id: 1, fee: 5 }], [{ id: 1, fee: 6 }]]
    expect(await standingAfter([[], right], [wrong, right])).toEqual([0, 0, { 'after-retry': 1 }])
  })
})

it.each(['overload', 'expired', 'no-turn'])(
  '%s counts against the candidate only while it is slow on that API',
  (reason) => {
    const excuse = backlogExcuser(10_000)
    const isExcused = (id: string) => excuse({ api: { id }, verdict: 'skipped', reason }).excused
    function answer(id: string, legacyMs: number, candidateMs: number) {
      for (let n = 0; n < 100; n++) excuse({ api: { id }, verdict: 'match', answer: { legacyMs, candidateMs } })
    }
    answer('as slow as legacy', 900, 1000)
    answer('slow', 10, 1000)
    excuse({ api: { id: 'hanging' }, verdict: 'error', reason: 'timeout' })
    expect(['unseen', 'as slow as legacy', 'slow', 'hanging'].map(isExcused)).toEqual([true, true, false, false])
    answer('slow', 10, 12)
    expect(isExcused('slow')).toBe(true)
  },
)
