import type { Coordination } from '../../../packages/coordination/coordination.js'
import { ROLLBACKS_TOPIC, type Rollback, type Rollbacks } from '../../../packages/model/settings/cutover.js'
import { renderSlack } from '../../../packages/report/formats/text.js'
import type { Log } from '../../../packages/runtime/log.js'
import { queueDelivery } from '../../../packages/store/reports/deliveries.js'
import { rollBack } from '../../../packages/store/settings/roll-back.js'
import { rollbackDigest } from '../reports/digest.js'
import type { RouteContext } from '../routes.js'

export interface RollbackOptions extends Pick<RouteContext, 'store' | 'relay' | 'webhook'> {
  coordination: Coordination
  log: Log
}

/** Stores the rollbacks that gateways announce, and tells the operator. A gateway repeats one until it is stored. */
export function followRollbacks({ store, relay, coordination, log, webhook }: RollbackOptions): void {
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
