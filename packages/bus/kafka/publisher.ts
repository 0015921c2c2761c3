import { withDeadline } from '../../runtime/deadline.js'
import { type Log, outageLog } from '../../runtime/log.js'
import { type OutgoingRecord, type Publisher, RecordTooLargeError } from '../bus.js'
import {
  DEFAULT_TOPIC,
  errorType,
  type KafkaClient,
  type KafkaOptions,
  kafkaClient,
  MAX_RECORD_BYTES,
  type Producer,
  REQUEST_TIMEOUT_MS,
} from './client.js'

const TOO_LARGE = ['MESSAGE_TOO_LARGE', 'RECORD_LIST_TOO_LARGE']

interface Connection {
  client: KafkaClient
  producer: Promise<Producer>
}

/** Connects on the first `publish`, and again after any failure. `close()` fails the calls still in flight. */
export function kafkaPublisher(options: KafkaOptions, log: Log): Publisher {
  const { topic = DEFAULT_TOPIC, brokers } = options
  const outage = outageLog(log, 'Publishing to Kafka', { brokers, topic })
  let current: Connection | undefined
  let closed = false

  function connect(): Connection {
    const client = kafkaClient(options)
    const producer = client.producer()
    return { client, producer: Promise.all([client.ensureTopic(topic), producer.connect()]).then(() => producer) }
  }

  async function send({ producer }: Connection, { key, value }: OutgoingRecord): Promise<void> {
    await (await producer).send({ topic, acks: -1, timeout: REQUEST_TIMEOUT_MS, messages: [{ key, value }] })
  }

  function tooLarge({ value }: OutgoingRecord): RecordTooLargeError {
    return new RecordTooLargeError(`A record of ${value.length} bytes is more than the topic ${topic} takes`)
  }

  return {
    async publish(record) {
      if (closed) throw new Error('The publisher is closed')
      // Far above its limit, a broker hangs up without saying why.
      if (record.value.length > MAX_RECORD_BYTES) throw tooLarge(record)
      current ??= connect()
      const connection = current
      try {
        await withDeadline(REQUEST_TIMEOUT_MS, 'Kafka', send(connection, record))
        outage.recovered()
      } catch (error) {
        if (TOO_LARGE.includes(errorType(error) ?? '')) throw tooLarge(record)
        if (current === connection) {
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
