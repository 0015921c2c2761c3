import { hash } from 'node:crypto'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { Queue, Worker } from 'bullmq'
import { withDeadline } from '../../runtime/deadline.js'
import type { Log } from '../../runtime/log.js'
import { redisTls } from '../../runtime/redis-tls.js'
import type { Keys } from '../../secret/keys.js'
import { seal, unseal } from '../../secret/seal.js'
import type { Coordination } from '../coordination.js'
import { assertRoom, JOB_CONCURRENCY, rateWindow } from '../job-limits.js'
import { RECONNECTION, type RedisLink } from './link.js'

const CLOSE_TIMEOUT_MS = 1000
const TICKS_PER_SECOND = 10

export type Jobs = Pick<Coordination, 'enqueue' | 'work' | 'schedule' | 'close'>

/** Job queues and cron schedules on BullMQ. Payloads are sealed. */
export function redisJobs(link: RedisLink, server: { url: string; prefix: string }, keys: Keys, log: Log): Jobs {
  const prefix = `${server.prefix}:jobs`
  const queues = new Map<string, { queue: Queue<string>; adding: number }>()
  const workers: Worker<string>[] = []
  const running = new Set<Promise<void>>()
  const scheduled = new Map<string, () => Promise<void>>()

  function producerOf(name: string): { queue: Queue<string>; adding: number } {
    const producer = queues.get(name) ?? {
      // With either check, a connection lost at the wrong moment would break the queue for good.
      queue: new Queue<string>(encodeURIComponent(name), {
        connection: link.redis,
        prefix,
        skipWaitingForReady: true,
        skipVersionCheck: true,
        streams: { events: { maxLen: 100 } },
      }).on('error', link.report),
      adding: 0,
    }
    queues.set(name, producer)
    return producer
  }

  /** Never rejects: BullMQ would write the error's message into Redis, unsealed. */
  async function runSealed(queue: string, data: string, run: (payload: Buffer) => Promise<void>): Promise<void> {
    try {
      const payload = unseal(keys, `job ${queue}`, Buffer.from(data, 'base64'))
      if (payload) return await run(payload)
      log.error(
        { queue },
        'A job in Redis is dropped: it is damaged or was sealed with another secret. ' +
          'UNDERSTUDY_SECRET must be the same in every process',
      )
    } catch (error) {
      log.error({ queue, error: (error as Error).name }, 'A job failed')
    }
  }

  function startWorker(name: string, perSecond: number, run: (data: string) => Promise<void>): void {
    const worker = new Worker<string>(
      encodeURIComponent(name),
      async (job) => {
        const done = run(job.data)
        running.add(done)
        await done
        running.delete(done)
      },
      {
        connection: { url: server.url, ...RECONNECTION, ...redisTls(server.url) },
        prefix,
        concurrency: JOB_CONCURRENCY,
        limiter: rateWindow(perSecond),
        // A job whose worker died may have reached legacy, so it is not started again.
        maxStalledCount: 0,
        maxStartedAttempts: 1,
        runRetryDelay: 1000,
      },
    )
    workers.push(worker.on('error', link.report))
  }

  return {
    enqueue: (name, payload, delayMs) =>
      link.call(async () => {
        const producer = producerOf(name)
        const ahead = producer.adding++
        try {
          assertRoom(name, ahead + (await producer.queue.count()), payload)
          const data = seal(keys, `job ${name}`, payload).toString('base64')
          await producer.queue.add('job', data, { delay: delayMs, removeOnComplete: true, removeOnFail: true })
        } finally {
          producer.adding--
        }
      }),

    work: (name, { perSecond }, run) => startWorker(name, perSecond, (data) => runSealed(name, data, run)),

    async schedule(name, times, run) {
      if (!scheduled.has(name))
        startWorker(name, TICKS_PER_SECOND, async () =>
          scheduled
            .get(name)?.()
            .catch(() => {}),
        )
      scheduled.set(name, run)
      const wanted = new Map(times.map((time) => [hash('sha1', `${time.cron} ${time.zone}`), time]))
      await link.call(async () => {
        const { queue } = producerOf(name)
        for (const { key } of await queue.getJobSchedulers()) {
          if (!wanted.delete(key)) await queue.removeJobScheduler(key)
        }
        for (const [key, { cron, zone }] of wanted) {
          await queue.upsertJobScheduler(
            key,
            { pattern: cron, tz: zone },
            { opts: { removeOnComplete: true, removeOnFail: true } },
          )
        }
      })
    },

    async close() {
      // BullMQ's own graceful close waits for Redis, however long it is away.
      await Promise.all(workers.map((worker) => worker.pause(true)))
      while (running.size > 0) {
        await Promise.all(running)
        // Lets BullMQ send the removal of the finished jobs.
        await nextTurn()
      }
      const closing = [
        ...workers.map((worker) => worker.close(true)),
        ...[...queues.values()].map(({ queue }) => queue.close()),
      ]
      await withDeadline(CLOSE_TIMEOUT_MS, 'Redis', Promise.all(closing)).catch(() => {})
    },
  }
}
