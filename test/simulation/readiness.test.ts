import { beforeAll, expect, it } from 'vitest'
import { failureOf } from '../../packages/gateway/writes/failure.js'
import { createBackoff } from '../../packages/runtime/backoff.js'
import { backlogExcuser } from '../../services/verifier/evidence/slowness.js'
import { recurrence } from '../../services/verifier/writes/recurrence.js'
import { buildInMemory } from '../harness/evidence.js'
import { REQUESTS, readSituations, WAIVERS, writeSituations } from './situations.js'

// Each run draws its own traffic, and an operator looks at readiness again and again while it lasts.
const RUNS = 1000
const LENGTH = 5500
const LOOK_EVERY = 250
/** Fewer requests cannot meet the target. */
const FIRST_LOOK = 3000
const REQUESTS_APART_MS = 100
/** Ten times the default target. */
const FAULT_RATE = 0.01

const SKIPS = new Set(['ratio', 'overload', 'expired', 'no-turn'])
const READ_FAULTS = `wrong wrongOnce wrongOnceAsDataChanges wrongAsDataChanges wrongAsTokenExpires wrongUnderBroadWaiver
  hangs floods claimsNotModified crashes stalls`.split(/\s+/)
const WRITE_FAULTS = `wrong wrongUnderRival wrongAsLegacyWritesLate givesUpOnBlockedCall callsRoutine unsafe-statement
  network-write too-large crashes stalls`.split(/\s+/)

let reads: Awaited<ReturnType<typeof readSituations>>
let writing: Awaited<ReturnType<typeof writeSituations>>
beforeAll(async () => {
  reads = await readSituations()
  writing = await writeSituations()
})

/** A multiplicative congruential generator, with the constants of Park and Miller. */
function seeded(seed: number) {
  let state = (Math.imul(seed + 1, 0x9e3779b1) >>> 2) + 1
  return () => {
    state = (state * 48_271) % 2_147_483_647
    return state / 2_147_483_647
  }
}

/** Whether readiness ever says "ready", and whether it does at the end. */
function simulate(seed: number, isWrite: boolean, faults: string[]) {
  const random = seeded(seed)
  const pick = (list) => list[Math.floor(random() * list.length)]
  const sometimes = (most: number) => (random() < 0.5 ? 0 : random() * most)
  const [api, at] = [{ id: 'api' }, Date.now()]
  const [build, backoff, excuse, recurring] = [buildInMemory(), createBackoff(), backlogExcuser(10_000), recurrence()]
  const end = ({ verdict, reason }) => build.add(excuse({ api, at, count: 1, verdict, reason }))

  // What befalls any candidate, with its share of the traffic.
  const chances = Object.entries({
    ...(isWrite
      ? { besideRival: 0.1, changedByRival: 0.01, legacyWritesLate: 0.02, 'no-turn': 0.1 }
      : { refused: 0.1, notModified: 0.05, dataChanges: 0.05, deleted: 0.01, expired: 0.05 }),
    ratio: 0.1,
    overload: 0.02,
  }).map(([name, most]) => ({ name, share: sometimes(most) }))
  const usual = random() < 0.3 ? 'needsNarrowWaiver' : 'agrees'
  const restartAt = random() < 0.5 ? Math.floor(random() * LENGTH * 0.9) : -1
  let downUntil = 0

  function draw(): string {
    let lot = random()
    for (const { name, share } of chances) {
      lot -= share
      if (lot < 0) return name
    }
    return faults.length > 0 && random() < FAULT_RATE ? pick(faults) : usual
  }

  function write({ outcome, differences, conflicts }) {
    if (outcome.verdict !== 'inconclusive') {
      recurring.decided('api', () => ['rates'])
      return build.add(outcome)
    }
    const { standing } = recurring.inconclusive('api', differences, conflicts)
    build.add(standing.length > 0 ? { ...outcome, sightings: writing.judge.sightings(standing, false) } : outcome)
  }

  function request(n: number) {
    const now = n * REQUESTS_APART_MS
    const id = Math.floor(random() * REQUESTS)
    const situation = draw()
    if (SKIPS.has(situation)) return end({ verdict: 'skipped', reason: situation })
    if (n === restartAt || situation === 'crashes') downUntil = n + 1 + Math.floor(random() * 25)
    if (!backoff.allows(api.id, now)) return end({ verdict: 'skipped', reason: 'backoff' })
    backoff.report(api.id, n < downUntil || situation === 'hangs', now)
    if (n < downUntil) return end(isWrite ? failureOf('unreachable') : reads.unreachable[id][0])
    if (situation === 'stalls') {
      // The answer is right, but so late that the next request is shed.
      const [slow] = isWrite ? [writing.writes.agrees[id].outcome] : reads.agrees[id]
      build.add(excuse({ ...slow, api, answer: { legacyMs: 5, candidateMs: 9000 } }))
      return end({ verdict: 'skipped', reason: isWrite ? 'no-turn' : 'overload' })
    }
    if (!isWrite) for (const outcome of reads[situation][id]) build.add(excuse(outcome))
    else if (situation in writing.writes) write(writing.writes[situation][id])
    else end(failureOf({ outcome: 'stopped', stop: { reason: situation } }))
  }

  let [ever, last] = [false, false]
  for (let n = 1; n <= LENGTH; n++) {
    request(n)
    if (n < FIRST_LOOK || n % LOOK_EVERY > 0) continue
    last = build.assess({ waivers: WAIVERS, isWrite }).readiness.state === 'ready'
    ever ||= last
  }
  return { ever, last }
}

const seeds = Array.from({ length: RUNS }, (_, seed) => seed)

it('a candidate that is wrong at ten times the target is ready at no moment of 1,000 runs', () => {
  const readied = seeds.flatMap((seed) => {
    const isWrite = seed % 2 === 1
    const all = isWrite ? WRITE_FAULTS : READ_FAULTS
    // Each fault alone, and then all of them mixed.
    const faults = [...all.map((fault) => [fault]), all][(seed >> 1) % (all.length + 1)]
    return simulate(seed, isWrite, faults).ever ? { seed, isWrite, faults } : []
  })
  expect(readied).toEqual([])
})

it('a correct candidate is ready at the end of at least 95% of 1,000 runs', () => {
  const ready = seeds.filter((seed) => simulate(seed, seed % 2 === 1, []).last)
  expect(ready.length).toBeGreaterThanOrEqual(0.95 * RUNS)
})
