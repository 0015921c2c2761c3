import type { Registry } from 'prom-client'
import { createDirectory, type Directory } from '../../packages/apis/directory.js'
import type { Delivery, Subscribe, Subscription } from '../../packages/bus/bus.js'
import type { Coordination } from '../../packages/coordination/coordination.js'
import { countPeers } from '../../packages/coordination/peers.js'
import { judges } from '../../packages/judge/judge.js'
import type { Origin } from '../../packages/model/traffic/origin.js'
import { type Allowance, createClient } from '../../packages/replay/client.js'
import type { Log } from '../../packages/runtime/log.js'
import { rateLimiter } from '../../packages/runtime/rate.js'
import type { Keys } from '../../packages/secret/keys.js'
import { replayMarker } from '../../packages/secret/replay-mark.js'
import type { Relay } from '../../packages/store/settings/relay.js'
import type { Store } from '../../packages/store/store.js'
import { type Captured, takeIn } from './intake.js'
import { verifierMetrics } from './metrics.js'
import { createExaminer } from './offload.js'
import { createRetries } from './reads/retry.js'
import { createReadVerifier } from './reads/verify.js'
import { createSampler } from './recording/examples.js'
import { openBooks, type Page } from './recording/verdict-queue.js'
import { createLanes } from './scheduler.js'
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
  /** Finishes the replays under way and records them. */
  close(): Promise<void>
}

/** Takes records off the bus, verifies their exchanges and keeps the books. It begins once it has the settings. */
export function startVerifier(options: VerifierOptions): Verifier {
  const { keys, log, concurrency } = options
  const candidate = createClient(options.candidate, options.timeoutMs)
  const legacy = options.legacy && createClient(options.legacy, options.timeoutMs)
  const metrics = verifierMetrics(options.registry, () => ({
    ...lanes.stats(),
    ...books.stats(),
    ...examiner.stats(),
    halted: Boolean(directory?.global.halted),
    settingsVersion: directory?.version ?? 0,
  }))
  const books = openBooks(options.store, log)
  const lanes = createLanes(concurrency, options.timeoutMs)
  const judgeOf = judges(keys.mask)
  const examiner = createExaminer({ judgeOf, maskKey: keys.mask, global: () => shared.directory().global, log })
  const verifiers = countPeers(options.coordination, 'verifiers')
  const mayLog = rateLimiter()
  let directory: Directory | undefined
  let subscription: Subscription | undefined
  let closing = false

  const shared = {
    candidate,
    maxAgeMs: options.maxAgeMs,
    directory: (): Directory => directory as Directory,
    judgeOf,
    examine: examiner.examine,
    mark: replayMarker(keys),
    sampler: createSampler(),
  }
  const retries = createRetries({ ...options, ...shared, books, legacy, perSecond: options.retriesPerSecond })
  const verifyRead = createReadVerifier({
    ...shared,
    legacy: options.legacy,
    legacyClient: legacy,
    rewriteHost: options.rewriteHost,
    retries,
    answered: ({ latencyMs }) => metrics.replay.observe(latencyMs / 1000),
  })

  const verifyWrite = createWriteVerifier({
    ...options,
    ...shared,
    halt: (api) => haltRehearsals(options, api, () => closing),
  })
  const pruner = setInterval(() => options.database?.pruneJournal().catch(() => {}), PRUNE_MS)

  // A write mostly waits, for a late commit, and must not queue behind replays while it holds the turn.
  const writeLanes = createLanes(MAX_WRITES, options.timeoutMs)

  async function verify(captured: Captured, page: Page, allowance: Allowance): Promise<void> {
    try {
      await (captured.exchange.rehearsal ? verifyWrite(captured, page) : verifyRead(captured, page, allowance))
    } catch (error) {
      // A message can quote a captured value; the frames below it cannot.
      const frames = (error as Error).stack?.split('\n').filter((line) => line.startsWith('    at '))
      if (mayLog(Date.now(), 0.2)) log.error({ error: (error as Error).name, frames }, 'A comparison failed')
      page.add({ api: captured.api, at: captured.exchange.at, verdict: 'error', reason: 'internal', count: 1 })
    }
    page.done()
  }

  function shed({ api, exchange }: Captured, page: Page): void {
    page.add({ api, at: exchange.at, verdict: 'skipped', reason: 'overload', count: 1 })
    page.done()
  }

  async function accept(delivery: Delivery): Promise<void> {
    await books.room()
    const { outcomes, captured, ...entry } = await takeIn(delivery, keys, shared.directory(), verifiers.count())
    if (entry.unreadable && mayLog(Date.now(), 0.2)) {
      log.warn({ cause: entry.unreadable, position: entry.position }, 'A record is unreadable')
    }
    if (captured[0]) metrics.lag.set((Date.now() - captured[0].exchange.at) / 1000)
    const page = books.open(entry, delivery.acknowledge)
    for (const outcome of outcomes) page.add(outcome)
    const work = {
      run: (each: Captured, allowance: Allowance) => verify(each, page, allowance),
      shed: (each: Captured) => shed(each, page),
    }
    // A write is the last of its batch.
    for (const each of captured.at(-1)?.exchange.rehearsal ? captured.reverse() : captured) {
      const own = each.exchange.rehearsal ? writeLanes : lanes
      page.expect()
      while (!own.take(each, work)) await own.change()
    }
    page.done()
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
    async close() {
      closing = true
      verifiers.close()
      clearInterval(pruner)
      books.beginClosing()
      await subscription?.stop()
      await Promise.all([lanes.idle(), writeLanes.idle()])
      await retries.stop()
      await books.close()
      await Promise.all([subscription?.close(), examiner.close(), candidate.close(), legacy?.close()])
    },
  }
}
