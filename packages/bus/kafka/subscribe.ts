import { setTimeout as sleep } from 'node:timers/promises'
import pLimit from 'p-limit'
import { type Log, outageLog } from '../../runtime/log.js'
import type { Delivery, Subscribe } from '../bus.js'
import { DEFAULT_TOPIC, type KafkaOptions, registerCodecs } from './client.js'
import { errorType } from './errors.js'
import { kafkaSession, type Session, type Source } from './session.js'

const RETRY_DELAY_MS = 500

export interface KafkaSubscribeOptions extends KafkaOptions {
  /** A team's own topic of plain JSON exchanges. It is read in the group `<group>.plain`, and never created. */
  plainTopic?: string
  /** The default is `understudy`. */
  group?: string
}

/** Reads the topics in consumer groups, and reconnects after any failure. */
export function kafkaSubscribe(options: KafkaSubscribeOptions, log: Log): Subscribe {
  const { brokers, topic = DEFAULT_TOPIC, plainTopic, group = 'understudy' } = options
  // A group each, so that a plain topic that is missing or unreadable holds up nothing else.
  const sources: Source[] = [{ topic, group, format: 'sealed' }]
  if (plainTopic) sources.push({ topic: plainTopic, group: `${group}.plain`, format: 'plain' })

  return (accept) => {
    registerCodecs()
    const stopping = new AbortController()
    const sessions = new Map<Source, Session>()
    const refusals = outageLog(log, 'Accepting a record from Kafka')
    const oneAtATime = pLimit(1)

    const rest = (): Promise<void> => sleep(RETRY_DELAY_MS, undefined, { signal: stopping.signal }).catch(() => {})

    function offer(delivery: Delivery, wanted: () => boolean): Promise<boolean> {
      return oneAtATime(async () => {
        if (stopping.signal.aborted || !wanted()) return false
        try {
          await accept(delivery)
          refusals.recovered()
          return true
        } catch (error) {
          // Its message might quote the record.
          refusals.failed((error as Error).name)
          await rest()
          return false
        }
      })
    }

    async function consume(source: Source): Promise<void> {
      const outage = outageLog(log, 'Reading from Kafka', { brokers, topic: source.topic, group: source.group })
      while (!stopping.signal.aborted) {
        const session = kafkaSession(options, source, { offer, healthy: outage.recovered })
        sessions.set(source, session)
        const reason = await session.ended
        // A cluster's first group, or any after a restart, is told to wait a moment.
        if (!stopping.signal.aborted && errorType(reason) !== 'GROUP_LOAD_IN_PROGRESS') outage.failed(reason)
        await rest()
      }
    }

    async function stop(): Promise<void> {
      stopping.abort()
      for (const session of sessions.values()) session.pause()
      await oneAtATime(() => {})
    }

    for (const source of sources) void consume(source)

    return {
      ready: () => !stopping.signal.aborted && [...sessions.values()].every((session) => session.ready()),
      stop,
      async close() {
        await stop()
        await Promise.all([...sessions.values()].map((session) => session.leave()))
      },
    }
  }
}
