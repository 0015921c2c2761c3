import type { Outcome } from '../../packages/model/verdicts/outcome.js'
import { weighAgreement } from '../../services/verifier/evidence/agreement.js'
import { pairOf, writeVerdict } from '../../services/verifier/writes/verdict.js'
import { answerOf, readVerifier, verifierContext } from '../harness/verifier.js'

// What can happen to one request, each put through the verifier's own code once for each of these many requests.
export const REQUESTS = 200
export const WAIVERS = [{ at: '$.headers.x-frame-options', by: 'security', reason: 'Added on purpose' }]
const WHOLE_BODY = { at: '$.body', by: 'someone', reason: 'Noise' }
const FRAMED = ['x-frame-options', 'DENY']
const SINCE = ['if-modified-since', 'Sat, 02 Jan 2027 10:00:00 GMT']

const account = (id: number, balance = 100, headers = []) => answerOf({ id, balance }, 200, headers)

/** Each gives the answers of both systems, in the order in which they are asked. */
const READS = {
  agrees: (id) => ({ legacy: account(id) }),
  needsNarrowWaiver: (id) => ({ legacy: account(id), candidate: account(id, 100, FRAMED) }),
  refused: () => ({ legacy: answerOf({}, 404) }),
  notModified: (id) => ({ headers: SINCE, legacy: answerOf('', 304), candidate: account(id) }),
  dataChanges: (id) => ({ legacy: [account(id), account(id, 90)], candidate: [account(id, 90), account(id, 90)] }),
  deleted: (id) => ({ legacy: [account(id), answerOf({}, 404)], candidate: [answerOf({}, 404), answerOf({}, 404)] }),
  unreachable: (id) => ({ legacy: account(id), candidate: 'unreachable' }),

  wrong: (id) => ({ legacy: [account(id), account(id)], candidate: [account(id, 1), account(id, 1)] }),
  wrongOnce: (id) => ({ legacy: [account(id), account(id)], candidate: [account(id, 1), account(id)] }),
  wrongOnceAsDataChanges: (id) => ({
    legacy: [account(id), account(id, 90)],
    candidate: [account(id, 1), account(id, 90)],
  }),
  wrongAsDataChanges: (id) => ({ legacy: [account(id), account(id, 90)], candidate: [account(id, 1), account(id, 2)] }),
  wrongAsTokenExpires: (id) => ({
    legacy: [account(id), answerOf({}, 401)],
    candidate: [account(id, 1), answerOf({}, 401)],
  }),
  wrongUnderBroadWaiver: (id) => ({ waivers: [WHOLE_BODY], legacy: account(id), candidate: account(id, 1) }),
  hangs: (id) => ({ legacy: account(id), candidate: 'timeout' }),
  floods: (id) => ({ legacy: account(id), candidate: 'too-large' }),
  claimsNotModified: (id) => ({ headers: SINCE, legacy: account(id), candidate: answerOf('', 304) }),
}

const ORDERS = {
  name: 'orders',
  key: ['id'],
  columns: ['id', 'fee'].map((name) => ({ name, type: 'int8' })),
  foreignKeys: [],
}
const order = (id: number, fee: number) => [
  { table: 'orders', key: { id: `${id}` }, before: { id: `${id}`, fee: '0' }, after: { id: `${id}`, fee: `${fee}` } },
]
const rivalAt = (part: string) => [{ table: 'rates', parts: [part] }]

/** Each changes the facts of a write on which the two sides agree. `part` is the data that the write depends on. */
const WRITES = {
  agrees: {},
  needsNarrowWaiver: { headers: FRAMED },
  besideRival: { conflicts: rivalAt('rates') },
  changedByRival: { conflicts: rivalAt('rates'), fee: 6 },
  legacyWritesLate: { late: true },

  wrong: { fee: 1 },
  wrongUnderRival: { conflicts: rivalAt('a rate that is always being changed'), fee: 1 },
  wrongAsLegacyWritesLate: { late: true, fee: 1 },
  givesUpOnBlockedCall: { status: 502, outbound: [{ outcome: 'blocked' }] },
  callsRoutine: { unfollowed: [{ kind: 'routine', name: 'book' }] },
}

async function eachRequest<T>(table: object, make: (situation, id: number) => Promise<T>) {
  const made: Record<string, T[]> = {}
  for (const [name, situation] of Object.entries(table)) {
    made[name] = []
    for (let id = 0; id < REQUESTS; id++) made[name].push(await make(situation, id))
  }
  return made
}

/** A read has three outcomes if a retry amends it. */
export function readSituations(): Promise<Record<keyof typeof READS, Outcome[][]>> {
  return eachRequest(READS, (situation, id) => {
    const { waivers = WAIVERS, ...read } = situation(id)
    return readVerifier({ waivers, retry: { attempts: 1, delayMs: 0 } })({ url: `/accounts/${id}`, ...read })
  })
}

export async function writeSituations() {
  const context = verifierContext({ name: 'POST /orders', mode: 'write', waivers: WAIVERS })
  const { api } = context
  const judge = context.judgeOf(context.directory().global, api)
  const run = { from: 0, to: 1 }
  const writes = await eachRequest(WRITES, async (situation, id) => {
    const { fee = 5, status = 302, headers = [], outbound = [], unfollowed = [], conflicts = [], late } = situation
    const redirect = ['location', '/orders']
    const request = { method: 'POST', url: '/orders', headers: [], body: Buffer.from(`id=${id}`) }
    const exchange = { at: Date.now(), request, response: answerOf('', 302, redirect) }
    const response = answerOf('', status, [...redirect, ...headers])
    const facts = {
      rehearsal: { response, outbound, candidateRun: run, legacyRun: run },
      prediction: { changes: order(id, fee), tables: [ORDERS], unfollowed },
      writes: { changes: order(id, 5), tables: [ORDERS], unfollowed: [], complete: true },
      conflicts,
      late,
    }
    const pair = pairOf(exchange, {}, facts)
    const judgement = judge.compare(pair)
    const result = writeVerdict(judgement, facts, 302)
    const agreement = judgement.verdict !== 'mismatch' && (await weighAgreement(context, api, pair, judgement.waivers))
    const outcome = { api, at: exchange.at, count: 1, ...result, ...agreement }
    return { outcome, conflicts, differences: judgement.differences }
  })
  return { writes, judge }
}
