import type { Registry } from 'prom-client'
import { VERDICTS } from '../../packages/model/verdicts/verdict.js'
import { withDeadline } from '../../packages/runtime/deadline.js'
import { gaugesIn, type Sample } from '../../packages/runtime/metrics.js'
import type { Store } from '../../packages/store/store.js'
import { type ApiView, readApis } from '../../packages/store/verdicts/read-apis.js'
import { readPipeline } from '../../packages/store/verdicts/read-pipeline.js'
import type { RouteContext } from './routes.js'

/** A scrape waits this long for the store, so that a frozen store does not hide the other metrics. */
const SCRAPE_MS = 3000
const VERDICTS_HELP = 'Verdicts of all time. A discovered API is labelled with its id, since its name came from traffic'
const UNCOUNTED_HELP = 'Records that ended in no verdict: unreadable, or missing from the numbering'

/** Registers the whole installation's counts, read from the store. They are gauges: a retry can withdraw a mismatch. */
export function storeMetrics(registry: Registry, { store, relay }: Pick<RouteContext, 'store' | 'relay'>): void {
  const gauge = gaugesIn(registry)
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
  const stages = async (): Promise<Sample[]> => (await allApis()).map(({ stage }) => [{ stage }, 1])
  async function verdicts(): Promise<Sample[]> {
    return (await allApis()).flatMap(({ id, name, source, counts }) => {
      const api = source === 'discovered' ? id : name
      return VERDICTS.filter((each) => counts[each]).map((verdict): Sample => [{ api, verdict }, counts[verdict]])
    })
  }
  async function uncounted(): Promise<Sample[]> {
    const pipeline = await read(readPipeline).catch(() => undefined)
    if (!pipeline) return []
    const unreadable = pipeline.unreadable.reduce((sum, { count }) => sum + count, 0)
    return [
      [{ state: 'missing' }, pipeline.missingBatches],
      [{ state: 'unreadable' }, unreadable],
    ]
  }
  gauge('understudy_apis', 'How many APIs are at each stage of the migration', stages, ['stage'])
  gauge('understudy_verdicts', VERDICTS_HELP, verdicts, ['api', 'verdict'])
  gauge('understudy_uncounted_records', UNCOUNTED_HELP, uncounted, ['state'])
}
