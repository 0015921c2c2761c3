import pLimit from 'p-limit'
import type { Coordination } from '../../packages/coordination/coordination.js'
import { ROLLBACKS_TOPIC, type Rollback, type Rollbacks } from '../../packages/model/settings/cutover.js'
import { renderSlack } from '../../packages/report/formats/text.js'
import { type Log, outageLog } from '../../packages/runtime/log.js'
import {
  claimDelivery,
  queueDelivery,
  recordAttempt,
  takeNewFindings,
} from '../../packages/store/reports/deliveries.js'
import { readSchedules } from '../../packages/store/reports/schedules.js'
import { rollBack } from '../../packages/store/settings/roll-back.js'
import type { Store } from '../../packages/store/store.js'
import { prune } from '../../packages/store/verdicts/retention.js'
import { newFindingsDigest, rollbackDigest } from './reports/digest.js'
import { makeDueReports } from './reports/make.js'
import type { Webhook } from './reports/webhook.js'
import type { RouteContext } from './routes.js'

export interface BackgroundOptions extends Pick<RouteContext, 'store' | 'relay' | 'webhook'> {
  coordination: Coordination
  log: Log
  exampleDays: number
}

/**
 * Starts the periodic work of the admin role. Any number of processes may run it at once: the store gives each piece of
 * work to one of them. `reschedule` hands the stored schedules to the job scheduler without waiting for the next run.
 */
export function startBackgroundJobs(options: BackgroundOptions): Record<'reschedule' | 'close', () => Promise<void>> {
  const { store, relay, coordination, log, exampleDays, webhook } = options
  const closing = new AbortController()
  const jobs: { timer: NodeJS.Timeout; run(): Promise<void> }[] = []

  /** Runs `work` now and then every `everyMs`, one run at a time. Gives a function that asks for an extra run. */
  function repeat(activity: string, everyMs: number, work: () => Promise<void>): () => Promise<void> {
    const outage = outageLog(log, activity)
    const oneAtATime = pLimit(1)
    let queued: Promise<void> | undefined
    function run(): Promise<void> {
      queued ??= oneAtATime(async () => {
        queued = undefined
        if (closing.signal.aborted) return
        // PostgreSQL's messages can quote a value; its codes cannot.
        await work().then(outage.recovered, (error) => outage.failed(error.code ?? error))
      })
      return queued
    }
    jobs.push({ timer: setInterval(run, everyMs), run })
    void run()
    return run
  }

  // The job scheduler makes a report punctual. This interval catches any run that the scheduler missed.
  const report = repeat('Making reports', 60_000, () => makeDueReports(store, relay.verifyDiscovered, webhook))
  const reschedule = repeat('Scheduling reports', 60_000, async () =>
    coordination.schedule('reports', await store.transaction(readSchedules), report),
  )
  repeat('Pruning old examples and counts', 3_600_000, () => prune(store, exampleDays))
  followRollbacks(options)
  if (webhook) repeat('Serving the webhook', 2000, () => serveWebhook(store, webhook, log, closing.signal))

  return {
    reschedule,
    async close() {
      closing.abort()
      for (const { timer } of jobs) clearInterval(timer)
      // A run now does no work, and ends after the one before it.
      await Promise.all(jobs.map(({ run }) => run()))
    },
  }
}

async function serveWebhook(store: Store, webhook: Webhook, log: Log, closing: AbortSignal): Promise<void> {
  while (!closing.aborted) {
    const delivery = await store.transaction(async (sql) => {
      const newFindings = await takeNewFindings(sql)
      if (newFindings.length > 0) {
        const digest = newFindingsDigest(newFindings)
        await queueDelivery(sql, digest.title, renderSlack(digest, webhook.linkTo('causes')))
      }
      return claimDelivery(sql)
    })
    if (!delivery) return
    const failure = await webhook.send(delivery.message, closing)
    if (failure) log.warn({ host: webhook.host, cause: failure }, 'The webhook did not take a message')
    await store.transaction((sql) => recordAttempt(sql, delivery.id, failure))
  }
}

/** Stores the rollbacks that gateways announce, and tells the operator. A gateway repeats one until it is stored. */
function followRollbacks({ store, relay, coordination, log, webhook }: BackgroundOptions): void {
  let busy = false

  async function keep(rollback: Rollback): Promise<void> {
    const wasNew = await store.transaction(async (sql) => {
      const api = await rollBack(sql, rollback)
      if (!api || !webhook) return api
      const digest = rollbackDigest(api, rollback)
      await queueDelivery(sql, digest.title, renderSlack(digest, webhook.linkTo(`apis/${api.id}`)))
      return api
    })
    if (!wasNew) return
    log.error({ api: rollback.apiId, cause: rollback.cause }, "An API's cutover was rolled back")
    await relay.refresh()
  }

  coordination.watch<Rollbacks>(ROLLBACKS_TOPIC, async ({ rollbacks }) => {
    if (busy) return
    busy = true
    for (const rollback of rollbacks) await keep(rollback).catch(() => {})
    busy = false
  })
}
