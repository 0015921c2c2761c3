import { withDeadline } from '../../runtime/deadline.js'
import { type Log, outageLog } from '../../runtime/log.js'
import { type OutgoingRecord, type Publisher, RecordTooLargeError } from '../bus.js'
import {
  DEFAULT_TOPIC,
  type KafkaClient,
  type KafkaOptions,
  kafkaClient,
  type Producer,
  REQUEST_TIMEOUT_MS,
} from './client.js'
import { errorType } from './errors.js'
import { sendSpliced } from './splice.js'
import { brokerLimit, ensureTopic, MAX_RECORD_BYTES } from './topic.js'

const TOO_LARGE = ['MESSAGE_TOO_LARGE', 'RECORD_LIST_TOO_LARGE']
/** No broker is expected to hang up on a record of this size. */
const SMALL_BYTES = 2 ** 20
const MAX_CUT_OFF = 2

interface Connection {
  client: KafkaClient
  producer: Promise<Producer>
  /** Asked for when the first large record comes. */
  limit?: Promise<number>
}

/** Connects on the first `publish`, and again after any failure. `close()` fails the calls still in flight. */
export function kafkaPublisher(options: KafkaOptions, log: Log): Publisher {
  const { topic = DEFAULT_TOPIC, brokers } = options
  const outage = outageLog(log, 'Publishing to Kafka', { brokers, topic })
  /** How often sending each record has failed with the broker hanging up. */
  const cutOff = new WeakMap<Buffer, number>()
  let current: Connection | undefined
  let closed = false

  function connect(): Connection {
    const client = kafkaClient(options)
    const producer = client.producer()
    const ensured = client.administer((admin) => ensureTopic(admin, topic))
    return { client, producer: Promise.all([ensured, producer.connect()]).then(() => producer) }
  }

  /**
   * A broker says when a record is too large for the topic, but hangs up on one that is too large for itself. Not every
   * user may read that limit, so a record that it keeps hanging up on counts as too large as well.
   */
  async function send(connection: Connection, record: OutgoingRecord): Promise<void> {
    const { value } = record
    const { client } = connection
    const producer = await connection.producer
    if (value.length > SMALL_BYTES) {
      connection.limit ??= client.administer(brokerLimit)
      if (value.length > (await connection.limit) || cutOff.get(value) === MAX_CUT_OFF) throw tooLarge(record)
    }
    const hangUps = client.hangUps()
    try {
      await sendSpliced(record, (message) =>
        producer.send({ topic, acks: -1, timeout: REQUEST_TIMEOUT_MS, messages: [message] }),
      )
    } catch (error) {
      if (client.hangUps() > hangUps) cutOff.set(value, (cutOff.get(value) ?? 0) + 1)
      throw TOO_LARGE.includes(errorType(error) ?? '') ? tooLarge(record) : error
    }
  }

  function tooLarge({ value }: OutgoingRecord): RecordTooLargeError {
    return new RecordTooLargeError(`A record of ${value.length} bytes is more than the topic ${topic} takes`)
  }

  return {
    async publish(record) {
      if (closed) throw new Error('The publisher is closed')
      if (record.value.length > MAX_RECORD_BYTES) throw tooLarge(record)
      current ??= connect()
      const connection = current
      try {
        await withDeadline(REQUEST_TIMEOUT_MS, 'Kafka', send(connection, record))
        outage.recovered()
      } catch (error) {
        if (current === connection && !(error instanceof RecordTooLargeError)) {
          current = undefined
          connection.client.destroy()
          outage.failed(error)
        }
        throw error
      }
    },
    async close() {
      closed = true
      current?.client.destroy()
      current = undefined
    },
  }
}
