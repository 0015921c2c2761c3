import type { Coordination } from '../../packages/coordination/coordination.js'
import { renderSlack } from '../../packages/report/formats/text.js'
import type { Log } from '../../packages/runtime/log.js'
import { outageLog } from '../../packages/runtime/outage-log.js'
import { claimDelivery, queueDelivery, settleDelivery, takeNews } from '../../packages/store/reports/deliveries.js'
import { readSchedules } from '../../packages/store/reports/schedules.js'
import type { Relay } from '../../packages/store/settings/relay.js'
import type { Store } from '../../packages/store/store.js'
import { prune } from '../../packages/store/verdicts/retention.js'
import { followRollbacks } from './apis/rollbacks.js'
import { newsDigest } from './reports/digest.js'
import { makeDueReports } from './reports/make.js'
import type { Webhook } from './reports/webhook.js'

export interface ChoreOptions {
  store: Store
  relay: Relay
  coordination: Coordination
  log: Log
  exampleDays: number
  webhook?: Webhook
}

export interface Chores {
  webhook?: Webhook
  /** Hands the stored schedules to the job scheduler now. If that fails, it is done later unaided. */
  reschedule(): Promise<void>
  close(): Promise<void>
}

/** What the admin role does unasked. Any number of processes may do it at once: the store gives each piece to one. */
export function startChores(options: ChoreOptions): Chores {
  const { store, relay, coordination, log, exampleDays, webhook } = options
  const closing = new AbortController()
  const timers: NodeJS.Timeout[] = []
  const running = new Set<Promise<void>>()

  /** Runs `work` now and then every `everyMs`, one run after another. Gives the function that runs it out of turn. */
  function chore(activity: string, everyMs: number, work: () => Promise<void>): () => Promise<void> {
    const outage = outageLog(log, activity)
    let last = Promise.resolve()
    let waiting = false
    function run(): Promise<void> {
      if (waiting) return last
      waiting = true
      const done = last
        .then(() => {
          waiting = false
          return closing.signal.aborted ? undefined : work()
        })
        // PostgreSQL's messages can quote a value; its codes cannot.
        .then(outage.recovered, (error) => outage.failed(error.code ?? error))
        .finally(() => running.delete(done))
      running.add(done)
      last = done
      return done
    }
    timers.push(setInterval(run, everyMs))
    void run()
    return run
  }

  // The job scheduler makes a report punctual. This interval makes up for a time that it lost.
  const report = chore('Making reports', 60_000, () => makeDueReports(store, relay.verifyDiscovered, webhook))
  const reschedule = chore('Scheduling reports', 60_000, async () =>
    coordination.schedule('reports', await store.transaction(readSchedules), report),
  )
  chore('Pruning old examples and counts', 3_600_000, () => prune(store, exampleDays))
  followRollbacks(options)
  if (webhook) chore('Serving the webhook', 2000, () => serveWebhook(store, webhook, log, closing.signal))

  return {
    webhook,
    reschedule,
    async close() {
      closing.abort()
      for (const timer of timers) clearInterval(timer)
      await Promise.all(running)
    },
  }
}

async function serveWebhook(store: Store, webhook: Webhook, log: Log, closing: AbortSignal): Promise<void> {
  while (!closing.aborted) {
    const delivery = await store.transaction(async (sql) => {
      const news = await takeNews(sql)
      if (news.length > 0) {
        const digest = newsDigest(news)
        await queueDelivery(sql, digest.title, renderSlack(digest, webhook.linkTo('causes')))
      }
      return claimDelivery(sql)
    })
    if (!delivery) return
    const failure = await webhook.send(delivery.message, closing)
    if (failure) log.warn({ host: webhook.host, cause: failure }, 'The webhook did not take a message')
    await store.transaction((sql) => settleDelivery(sql, delivery.id, failure))
  }
}
