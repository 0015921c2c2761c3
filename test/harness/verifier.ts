import { createDirectory } from '../../packages/apis/directory.js'
import { judges } from '../../packages/judge/judge.js'
import { configSchema } from '../../packages/model/settings/settings.js'
import { snapshotOf } from '../../packages/model/settings/snapshot.js'
import { parseOrigin } from '../../packages/model/traffic/origin.js'
import type { Outcome } from '../../packages/model/verdicts/outcome.js'
import { replayer } from '../../packages/replay/permit.js'
import { createRetries } from '../../services/verifier/reads/retry.js'
import { createReadVerifier } from '../../services/verifier/reads/verify.js'
import { createSampler } from '../../services/verifier/recording/examples.js'
import { runTask } from '../../services/verifier/tasks.js'
import { recordingLog } from '../servers/recording-log.js'
import { keys } from './captures.js'

/** A body that is not a text or bytes is sent as JSON. */
export function answerOf(body: unknown, status = 200, headers: string[] = []) {
  const isRaw = typeof body === 'string' || Buffer.isBuffer(body)
  const type = isRaw ? [] : ['content-type', 'application/json']
  return {
    status,
    headers: [...type, ...headers],
    body: Buffer.from(isRaw ? body : JSON.stringify(body)),
    latencyMs: 5,
  }
}

/** What the verifier's parts share, for one API with these settings. */
export function verifierContext(settings: object = {}) {
  const declared = { name: 'GET /*', ...settings }
  const directory = createDirectory(snapshotOf(configSchema.parse({ apis: [declared] }), true))
  const judgeOf = judges(keys.mask)
  return {
    api: directory.named(declared.name),
    directory: () => directory,
    judgeOf,
    run: async (api, task, ...args) => runTask(judgeOf(directory.global, api), task, args),
    sampler: createSampler(keys.mask),
    log: recordingLog(),
  }
}

/**
 * The verifier's own handling of reads, with back-off and retries, but without a network. A read lists what each system
 * answers, or how it fails, each time that it is asked. Gives the outcomes that the store would be sent.
 */
export function readVerifier(settings: object = {}) {
  const context = verifierContext(settings)
  const script = { legacy: [], candidate: [] }
  const outcomes: Outcome[] = []
  const jobs: Buffer[] = []
  let work: (job: Buffer) => Promise<void>
  const record = {
    add(outcome: Outcome, counted?: () => void) {
      outcomes.push(outcome)
      counted?.()
    },
    done() {},
  }
  const client = (side: 'legacy' | 'candidate') => ({ system: { host: side }, ask: async () => script[side].shift() })
  const reading = {
    ...context,
    legacy: client('legacy'),
    candidate: client('candidate'),
    toLegacy: {},
    replayOf: replayer(keys, parseOrigin('http://candidate', 'candidate')),
    judgedServed() {},
    maxAgeMs: 60_000,
  }
  const coordination = {
    enqueue: async (_queue, job) => jobs.push(job),
    work(_queue, _limits, worker) {
      work = worker
    },
  }
  const retries = createRetries({ ...reading, coordination, verdicts: { open: () => record }, perSecond: 1e6 })
  retries.start()
  const verify = createReadVerifier({ ...reading, retries, answered() {}, replayed() {} })

  return async ({ url = '/', headers = [], body = '', legacy, candidate = legacy }) => {
    const [response, ...later] = [legacy].flat()
    Object.assign(script, { legacy: later, candidate: [candidate].flat() })
    const request = { method: context.api.name.split(' ')[0], url, headers, body: Buffer.from(body) }
    await verify(
      { kind: 'read', api: context.api, exchange: { at: Date.now(), latencyMs: 5, request, response } },
      record,
    )
    while (jobs.length > 0) await work(jobs.shift())
    return outcomes.splice(0)
  }
}
