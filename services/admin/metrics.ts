import { Gauge, type Registry } from 'prom-client'
import { VERDICTS } from '../../packages/model/verdicts/verdict.js'
import { withDeadline } from '../../packages/runtime/deadline.js'
import type { Store } from '../../packages/store/store.js'
import { type ApiView, readApis } from '../../packages/store/verdicts/read-apis.js'
import { readPipeline } from '../../packages/store/verdicts/read-pipeline.js'
import type { RouteContext } from './routes.js'

/** A scrape waits this long for the store, so that a frozen store does not hide the other metrics. */
const SCRAPE_MS = 3000

/** Registers the whole installation's counts, read from the store. They are gauges: a retry can withdraw a mismatch. */
export function storeMetrics(registry: Registry, { store, relay }: Pick<RouteContext, 'store' | 'relay'>): void {
  const registers = [registry]
  const read: Store['transaction'] = (work) => withDeadline(SCRAPE_MS, 'The store', store.transaction(work))
  let reading: Promise<ApiView[]> | undefined
  /** The gauges of one scrape share a read. */
  function allApis(): Promise<ApiView[]> {
    reading ??= read((sql) => readApis(sql, relay.verifyDiscovered))
      .catch(() => [])
      .finally(() => {
        reading = undefined
      })
    return reading
  }
  new Gauge({
    name: 'understudy_apis',
    help: 'How many APIs are at each stage of the migration',
    labelNames: ['stage'],
    registers,
    async collect() {
      const apis = await allApis()
      this.reset()
      for (const { stage } of apis) this.inc({ stage })
    },
  })
  new Gauge({
    name: 'understudy_verdicts',
    help: 'Verdicts of all time. A discovered API is labelled with its id, since its name came from traffic',
    labelNames: ['api', 'verdict'],
    registers,
    async collect() {
      const apis = await allApis()
      this.reset()
      for (const { id, name, source, counts } of apis) {
        const api = source === 'discovered' ? id : name
        for (const verdict of VERDICTS) if (counts[verdict]) this.set({ api, verdict }, counts[verdict])
      }
    },
  })
  new Gauge({
    name: 'understudy_uncounted_records',
    help: 'Records that ended in no verdict: unreadable, or missing from the numbering',
    labelNames: ['state'],
    registers,
    async collect() {
      const pipeline = await read(readPipeline).catch(() => undefined)
      this.reset()
      if (!pipeline) return
      this.set({ state: 'missing' }, pipeline.missingBatches)
      for (const { count } of [{ count: 0 }, ...pipeline.unreadable]) this.inc({ state: 'unreadable' }, count)
    },
  })
}
