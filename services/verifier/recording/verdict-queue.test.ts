import { beforeEach, expect, it, onTestFinished, vi } from 'vitest'
import { apiId } from '../../../packages/model/settings/api-name.js'
import { lockForWriting } from '../../../packages/store/sql.js'
import { openStore, type Store } from '../../../packages/store/store.js'
import { readApis } from '../../../packages/store/verdicts/read-apis.js'
import { readPipeline } from '../../../packages/store/verdicts/read-pipeline.js'
import { describeWith } from '../../../test/servers/describe-with.js'
import { freshDatabase } from '../../../test/servers/index.js'
import { recordingLog } from '../../../test/servers/recording-log.js'
import { createVerdictQueue } from './verdict-queue.js'

const api = { id: apiId('GET /a'), name: 'GET /a' }

describeWith(['postgres'], 'queued verdicts', () => {
  let url: string
  let store: Store
  beforeEach(async () => {
    url = await freshDatabase()
    store = openStore({ url })
    return store.close
  })

  function queueOn(target: Store) {
    const log = recordingLog()
    const queue = createVerdictQueue(target, log)
    onTestFinished(queue.close)
    function add(sequence: number, more = {}) {
      const calls = { recorded: vi.fn(), counted: vi.fn() }
      const record = queue.open({ batch: { source: 'gateway', sequence } }, calls.recorded)
      record.add({ api, at: Date.now(), verdict: 'mismatch', count: 1, ...more }, calls.counted)
      record.done()
      return calls
    }
    return { add, log }
  }
  const mismatches = async () => (await store.transaction((sql) => readApis(sql, true)))[0]?.counts.mismatch
  const recorded = (calls) => expect.poll(() => calls.recorded).toHaveBeenCalledOnce()

  /** A store whose first transaction goes through `first`. */
  const failingOnce = (first: Store['transaction']) => ({
    ...store,
    transaction: vi.fn(store.transaction).mockImplementationOnce(first),
  })

  it('count once, and go on to the retry, when a commit went through and its answer was lost', async () => {
    const { add } = queueOn(
      failingOnce(async (work) => {
        await store.transaction(work)
        throw new Error('Connection terminated')
      }),
    )
    const calls = add(0)
    await recorded(calls)
    expect(calls.counted).toHaveBeenCalledOnce()
    expect(await mismatches()).toBe(1)
  })

  it('leave the retry to another verifier that counted the record while a commit was lost', async () => {
    const { add } = queueOn(
      failingOnce(async (work) => {
        const lost = await store
          .transaction(async (sql) => Promise.reject(await work(sql)))
          .catch(() => new Error('lost'))
        await recorded(queueOn(store).add(0))
        throw lost
      }),
    )
    const calls = add(0)
    await recorded(calls)
    expect(calls.counted).not.toHaveBeenCalled()
    expect(await mismatches()).toBe(1)
  })

  it('keep the counts of a record whose details the store refuses, and all of its neighbours', async () => {
    const { add, log } = queueOn(store)
    const at = (place: string) => ({ sightings: [{ kind: 'value', place, noise: false }] })
    const calls = [add(0, at('$.a')), add(1, at('$.secret\0')), add(2, at('$.a')), add(3, at('$.a'))]
    await recorded(calls[3])
    expect(await mismatches()).toBe(4)
    expect(calls.map(({ counted }) => counted.mock.calls.length)).toEqual([1, 0, 1, 1])
    expect(await store.transaction((sql) => sql('select place, count from findings'))).toEqual([
      { place: '$.a', count: 3 },
    ])
    expect(JSON.stringify(log.lines)).toContain('The store refused a record')
    expect(JSON.stringify(log.lines)).not.toContain('secret')
  })

  it('stop taking more while the store is away, and go in by parts, each once, when it is back', async () => {
    let isAway = true
    const transaction = vi.fn(store.transaction)
    const queue = createVerdictQueue(
      { ...store, transaction: (work) => (isAway ? Promise.reject(new Error('away')) : transaction(work)) },
      recordingLog(),
    )
    onTestFinished(queue.close)
    const sightings = [{ kind: 'value', place: '$.a', noise: false }]
    let sequence = 0
    while (queue.stats().unrecordedBytes <= 64 * 2 ** 20) {
      const record = queue.open({ batch: { source: 'gateway', sequence: sequence++ } })
      for (let n = 0; n < 100; n++) record.add({ api, at: Date.now(), verdict: 'mismatch', count: 1, sightings })
      record.done()
    }
    const hasRoom = vi.fn()
    void queue.room().then(hasRoom)
    await expect.poll(() => queue.stats().recording).toBe(false)
    expect(hasRoom).not.toHaveBeenCalled()
    isAway = false
    await expect.poll(queue.stats).toEqual({ unrecordedBytes: 0, recording: true })
    await expect.poll(() => hasRoom).toHaveBeenCalled()
    expect(await mismatches()).toBe(100 * sequence)
    expect(transaction.mock.calls.length).toBeGreaterThanOrEqual(8)
  })

  it('go in as one transaction, however many they are, if they have no details', async () => {
    const transaction = vi.fn(store.transaction)
    const queue = createVerdictQueue({ ...store, transaction }, recordingLog())
    for (let sequence = 0; sequence < 250; sequence++) {
      const record = queue.open({ batch: { source: 'gateway', sequence } })
      for (let n = 0; n < 200; n++) record.add({ api, at: Date.now(), verdict: 'mismatch', count: 1 })
      record.done()
    }
    await queue.close()
    expect(await mismatches()).toBe(50_000)
    expect(transaction).toHaveBeenCalledOnce()
  })

  it('count once when 16 verifiers have the same records, and let a change of settings pass them', async () => {
    const verifiers = Array.from({ length: 16 }, () => openStore({ url }))
    onTestFinished(() => Promise.all(verifiers.map((each) => each.close())))
    const waiting = async () =>
      (
        await store.transaction((sql) =>
          sql(
            'select from pg_locks join pg_database on oid = database where datname = current_database() and not granted',
          ),
        )
      ).length
    await Promise.all(verifiers.map((each) => each.transaction(async () => {})))
    const { calls, change } = await store.transaction(async (sql) => {
      await lockForWriting(sql)
      const calls = verifiers.map(queueOn).flatMap(({ add }, n) => [add(n), add((n + 1) % 16)])
      await expect.poll(waiting).toBe(16)
      const change = store.transaction((sql) => lockForWriting(sql).then(() => readApis(sql, true)))
      await expect.poll(waiting).toBe(17)
      return { calls, change }
    })
    expect(await change).toMatchObject([{ counts: { mismatch: 2 } }])
    for (const each of calls) await recorded(each)
    expect(await mismatches()).toBe(16)
    expect(calls.filter(({ counted }) => counted.mock.calls.length > 0)).toHaveLength(16)
  })

  it('count apart a record of which the store takes nothing', async () => {
    const { add } = queueOn(store)
    add(0, { at: Number.NaN })
    await recorded(add(1))
    expect(await mismatches()).toBe(1)
    expect(await store.transaction(readPipeline)).toMatchObject({
      missingBatches: 0,
      unreadable: [{ cause: 'refused by the store', count: 1 }],
    })
  })
})
