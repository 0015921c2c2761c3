import type { Registry } from 'prom-client'
import { createDirectory, type Directory } from '../../packages/apis/directory.js'
import type { Delivery, Subscribe, Subscription } from '../../packages/bus/bus.js'
import type { Coordination } from '../../packages/coordination/coordination.js'
import { countPeers } from '../../packages/coordination/peers.js'
import { cutoverMonitor } from '../../packages/gateway/cutover/monitor.js'
import { judges } from '../../packages/judge/judge.js'
import type { Origin } from '../../packages/model/traffic/origin.js'
import { type Allowance, createClient } from '../../packages/replay/client.js'
import { replayer } from '../../packages/replay/permit.js'
import type { Log } from '../../packages/runtime/log.js'
import { rateLimiter } from '../../packages/runtime/rate.js'
import type { Keys } from '../../packages/secret/keys.js'
import type { Relay } from '../../packages/store/settings/relay.js'
import { switchOff } from '../../packages/store/settings/switch-off.js'
import type { Store } from '../../packages/store/store.js'
import type { VerifierContext } from './context.js'
import { backlogExcuser } from './evidence/slowness.js'
import { type Captured, isRead, takeIn } from './intake.js'
import { verifierMetrics } from './metrics.js'
import { createTaskRunner } from './offload.js'
import type { ReadContext } from './reads/context.js'
import { createRetries } from './reads/retry.js'
import { createReadVerifier } from './reads/verify.js'
import { writingReads } from './reads/writing-reads.js'
import { createSampler } from './recording/examples.js'
import { createVerdictQueue, type PendingRecord } from './recording/verdict-queue.js'
import { createScheduler } from './scheduler.js'
import { storeChange } from './store-change.js'
import { haltRehearsals } from './writes/halt.js'
import { createWriteVerifier, type WriteVerifierOptions } from './writes/verify.js'

const MAX_WRITES = 200
const PRUNE_MS = 60_000

export interface VerifierOptions extends Pick<WriteVerifierOptions, 'database' | 'predictions' | 'turns'> {
  subscribe: Subscribe
  store: Store
  relay: Relay
  coordination: Coordination
  keys: Keys
  log: Log
  registry: Registry
  candidate: Origin
  /** Asked only by retries, and to compare reads that the candidate served. */
  legacy?: Origin
  rewriteHost?: boolean
  concurrency: number
  timeoutMs: number
  maxAgeMs: number
  retriesPerSecond: number
}

export interface Verifier {
  ready(): boolean
  /** False while the store refuses verdicts. One on a full disk may still answer reads. */
  isRecording(): boolean
  /** Finishes the replays under way and records them. */
  close(): Promise<void>
}

/** Takes records off the bus, verifies their exchanges and records the verdicts. It begins once it has the settings. */
export function startVerifier(options: VerifierOptions): Verifier {
  const { keys, log, concurrency } = options
  const candidate = createClient(options.candidate, options.timeoutMs)
  const legacy = options.legacy && createClient(options.legacy, options.timeoutMs)
  const metrics = verifierMetrics(options.registry, () => ({
    ...reads.stats(),
    ...verdicts.stats(),
    ...tasks.stats(),
    halted: Boolean(directory?.global.halted),
    settingsVersion: directory?.version ?? 0,
  }))
  const verdicts = createVerdictQueue(options.store, log)
  const reads = createScheduler(concurrency, options.timeoutMs)
  const tasks = createTaskRunner({ maskKey: keys.mask, global: () => context.directory().global, log })
  const verifiers = countPeers(options.coordination, 'verifiers')
  const mayLog = rateLimiter()
  const excuseBacklog = backlogExcuser(options.timeoutMs)
  let directory: Directory | undefined
  let subscription: Subscription | undefined
  let closing = false

  const context: VerifierContext = {
    directory: () => directory as Directory,
    judgeOf: judges(keys.mask),
    run: tasks.run,
    sampler: createSampler(keys.mask),
    log,
  }
  const cutovers = cutoverMonitor({ coordination: options.coordination, directory: () => directory, log })
  const replayOf = replayer(keys, options.candidate)
  const writing = writingReads(
    (api, sign) =>
      storeChange(
        options,
        (sql) => switchOff(sql, api, sign),
        () => closing,
      ),
    log,
  )
  const reading: ReadContext = {
    ...context,
    candidate,
    legacy,
    toLegacy: { keepHost: !options.rewriteHost },
    replayOf: (apis, api, ...rest) =>
      writing.has(api) ? { verdict: 'skipped', reason: 'off' } : replayOf(apis, api, ...rest),
    maxAgeMs: options.maxAgeMs,
    judgedServed({ api: { name }, at, verdict }) {
      const api = context.directory().named(name)
      // A version is the time of its change, and the backlog of an earlier cutover must not end this one.
      if (at >= api.cutoverVersion) cutovers.watch(api)?.report(verdict === 'mismatch' ? 'mismatches' : undefined)
    },
  }
  const retries = createRetries({
    ...reading,
    coordination: options.coordination,
    verdicts,
    perSecond: options.retriesPerSecond,
  })
  const verifyRead = createReadVerifier({
    ...reading,
    retries,
    replayed: writing.note,
    answered: ({ latencyMs }) => metrics.replay.observe(latencyMs / 1000),
  })
  const verifyWrite = createWriteVerifier({
    ...options,
    ...context,
    halt: (api) => haltRehearsals(options, api, () => closing),
  })
  const prune = (): unknown => options.database?.pruneJournal().catch(() => {})
  const pruner = setInterval(prune, PRUNE_MS)
  prune()

  // A write mostly waits, for a late commit, and must not queue behind replays while it holds the write lock.
  const writes = createScheduler(MAX_WRITES, options.timeoutMs)

  async function verify(captured: Captured, record: PendingRecord, allowance: Allowance): Promise<void> {
    try {
      await (isRead(captured) ? verifyRead(captured, record, allowance) : verifyWrite(captured, record))
    } catch (error) {
      // A message can quote a captured value; the frames below it cannot.
      const frames = (error as Error).stack?.split('\n').filter((line) => line.startsWith('    at '))
      if (mayLog(Date.now(), 0.2)) log.error({ error: (error as Error).name, frames }, 'A comparison failed')
      record.add({ api: captured.api, at: captured.exchange.at, verdict: 'error', reason: 'internal', count: 1 })
    }
    record.done()
  }

  function shed({ api, exchange }: Captured, record: PendingRecord): void {
    record.add({ api, at: exchange.at, verdict: 'skipped', reason: 'overload', count: 1 })
    record.done()
  }

  async function accept(delivery: Delivery): Promise<void> {
    await verdicts.room()
    const { outcomes, captured, ...entry } = await takeIn(delivery, keys, context.directory(), verifiers.count())
    if (entry.unreadable && mayLog(Date.now(), 0.2)) {
      log.warn({ cause: entry.unreadable, position: entry.position }, 'A record is unreadable')
    }
    if (captured[0]) metrics.lag.set((Date.now() - captured[0].exchange.at) / 1000)
    const opened = verdicts.open(entry, delivery.acknowledge)
    const record: PendingRecord = { ...opened, add: (outcome, counted) => opened.add(excuseBacklog(outcome), counted) }
    for (const outcome of outcomes) record.add(outcome)
    const work = {
      run: (each: Captured, allowance: Allowance) => verify(each, record, allowance),
      shed: (each: Captured) => shed(each, record),
    }
    // A write is the last of its batch, and must not wait for the reads before it.
    for (const each of captured.every(isRead) ? captured : captured.reverse()) {
      const own = isRead(each) ? reads : writes
      record.expect()
      while (!own.take(each, work)) await own.change()
    }
    record.done()
  }

  options.relay.watch((snapshot) => {
    if (closing) return
    directory = createDirectory(snapshot, directory)
    const layers = [snapshot.global.defaults, ...snapshot.apis.map(({ settings }) => settings)]
    if (layers.some(({ retry }) => retry?.attempts)) retries.start()
    subscription ??= options.subscribe(accept)
  })

  return {
    ready: () => subscription?.ready() ?? false,
    isRecording: () => verdicts.stats().recording,
    async close() {
      closing = true
      verifiers.close()
      clearInterval(pruner)
      verdicts.beginClosing()
      await subscription?.stop()
      await Promise.all([reads.idle(), writes.idle()])
      await retries.stop()
      cutovers.close()
      await verdicts.close()
      await Promise.all([subscription?.close(), tasks.close(), candidate.close(), legacy?.close()])
    },
  }
}
