import { withDeadline } from '../../runtime/deadline.js'
import { unlessThrown } from '../../runtime/unless-thrown.js'
import type { Delivery } from '../bus.js'
import { UNREADABLE_HEADER } from './batches.js'
import { type EachBatchPayload, type KafkaOptions, kafkaClient } from './client.js'
import { errorType } from './errors.js'
import { type Membership, membership } from './membership.js'
import { ensureTopic } from './topic.js'

const HEARTBEAT_MS = 1000
const SESSION_TIMEOUT_MS = 7000
const REBALANCE_TIMEOUT_MS = 20_000
// Longer than any wait that kafkajs makes on purpose.
const STUCK_MS = REBALANCE_TIMEOUT_MS + 10_000
const LEAVE_TIMEOUT_MS = 2000

export interface Source {
  topic: string
  group: string
  format: Delivery['format']
}

export interface Receiver {
  /** Delivers after all earlier records, if it is still `wanted`. Says whether it was taken; never rejects. */
  offer(delivery: Delivery, wanted: () => boolean): Promise<boolean>
  /** Called whenever a fetch has worked. */
  healthy(): void
}

export interface Session {
  /** Resolves with the reason once the session is over and its connections are cut. */
  ended: Promise<unknown>
  ready(): boolean
  /** Stops fetching but stays in the group, so that acknowledgements can still be committed. */
  pause(): void
  /** Commits and leaves the group if Kafka answers soon, and ends either way. */
  leave(): Promise<void>
}

/** One kafkajs consumer, from connecting until its first failure. */
export function kafkaSession(options: KafkaOptions, { topic, group, format }: Source, receiver: Receiver): Session {
  const client = kafkaClient(options)
  const consumer = client.consumer({
    groupId: group,
    sessionTimeout: SESSION_TIMEOUT_MS,
    rebalanceTimeout: REBALANCE_TIMEOUT_MS,
    heartbeatInterval: HEARTBEAT_MS,
    // A fetch returns as soon as there is a record, so this only sets how often an idle consumer wakes.
    maxWaitTimeInMs: 500,
    // Per broker. A larger record is still fetched, alone.
    maxBytes: 8 * 2 ** 20,
    maxBytesPerPartition: 2 ** 20,
  })
  let joined: Membership | undefined
  // Batches fetched before a rebalance stay in kafkajs's queue, and must not pass for the new membership's.
  let fetchedFor: Membership | undefined
  let heardAt = Date.now()
  let paused = false
  let over = false
  let end: (reason: unknown) => void = () => {}

  const watchdog = setInterval(() => {
    if (Date.now() - heardAt > STUCK_MS) end(new Error(`Kafka has not answered for ${STUCK_MS} ms`))
  }, SESSION_TIMEOUT_MS)

  const ended = new Promise<unknown>((resolve) => {
    end = (reason) => {
      over = true
      clearInterval(watchdog)
      joined?.end()
      client.destroy()
      consumer.disconnect().catch(() => {})
      resolve(reason)
    }
  })

  consumer.on(consumer.events.CRASH, ({ payload }) => end(payload.error))
  consumer.on(consumer.events.REBALANCING, () => joined?.end())
  consumer.on(consumer.events.HEARTBEAT, () => {
    heardAt = Date.now()
  })
  consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => {
    heardAt = Date.now()
    joined?.end()
    joined = membership(payload.memberAssignment[topic] ?? [], (offsets) =>
      consumer.commitOffsets(offsets.map((offset) => ({ topic, ...offset }))),
    )
    if (over) joined.end()
    else if (paused) consumer.pause([{ topic }])
  })
  consumer.on(consumer.events.FETCH, () => {
    fetchedFor = joined
    if (ready()) receiver.healthy()
  })

  function ready(): boolean {
    return joined?.ended.aborted === false && Date.now() - heardAt < SESSION_TIMEOUT_MS
  }

  async function deliver({ batch, resolveOffset }: EachBatchPayload, member: Membership): Promise<void> {
    const wanted = (): boolean => member.owns(batch.partition)
    const stream = `${topic}/${batch.partition}`
    for (const message of batch.messages) {
      const position = { stream, offset: Number(message.offset), at: Number(message.timestamp) }
      const acknowledge = member.track(batch.partition, position.offset)
      const value = message.value ?? Buffer.alloc(0)
      const unreadable = message.headers?.[UNREADABLE_HEADER]?.toString()
      // What is not resolved is fetched again.
      if (!(await receiver.offer({ format, value, unreadable, position, acknowledge }, wanted)) || !wanted()) return
      resolveOffset(message.offset)
    }
  }

  /** Sends heartbeats meanwhile, and gives way to a rebalance at once, however long the receiver takes. */
  function eachBatch(payload: EachBatchPayload): Promise<void> {
    const member = fetchedFor
    const stale = (): Error => new Error('The batch was fetched before a rebalance')
    if (!member || member.ended.aborted) return Promise.reject(stale())
    let cleanUp = (): void => {}
    return new Promise<void>((resolve, reject) => {
      const abandon = (): void => reject(stale())
      const beat = setInterval(() => {
        payload.heartbeat().catch((error) => {
          // kafkajs answers these by joining again. After any other it would carry on with this membership.
          if (!/^(REBALANCE_IN_PROGRESS|ILLEGAL_GENERATION|UNKNOWN_MEMBER_ID)$/.test(errorType(error) ?? '')) end(error)
          reject(error)
          member.end()
        })
      }, HEARTBEAT_MS / 2)
      member.ended.addEventListener('abort', abandon)
      cleanUp = () => {
        clearInterval(beat)
        member.ended.removeEventListener('abort', abandon)
      }
      deliver(payload, member).then(resolve, reject)
    }).finally(cleanUp)
  }

  async function start(): Promise<void> {
    // A plain topic belongs to the team that writes it.
    if (format === 'sealed') await client.administer((admin) => ensureTopic(admin, topic))
    await consumer.connect()
    await consumer.subscribe({ topic, fromBeginning: true }).catch((error) => {
      throw errorType(error) === 'UNKNOWN_TOPIC_OR_PARTITION' ? new Error(`The topic ${topic} does not exist`) : error
    })
    await consumer.run({ autoCommit: false, eachBatchAutoResolve: false, eachBatch })
  }

  start().catch(end)

  return {
    ended,
    ready,
    pause() {
      paused = true
      // If this throws, the consumer has crashed and is about to say so.
      if (joined?.ended.aborted === false) unlessThrown(() => consumer.pause([{ topic }]))
    },
    async leave() {
      const leaving = joined?.flush().then(() => consumer.disconnect())
      if (leaving) await withDeadline(LEAVE_TIMEOUT_MS, 'Kafka', leaving).catch(() => {})
      end(undefined)
    },
  }
}
