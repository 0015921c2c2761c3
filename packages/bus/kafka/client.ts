// The only module that connects with kafkajs.
import { randomInt } from 'node:crypto'
import { createRequire } from 'node:module'
import net from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import tls from 'node:tls'
import kafkajs, { type Admin, type Consumer, type ConsumerConfig, type Producer, type SASLOptions } from 'kafkajs'
import { openBatch } from './batches.js'

export type { Consumer, EachBatchPayload, Producer } from 'kafkajs'

export interface KafkaOptions {
  brokers: string[]
  /** The default is `understudy.exchanges`. */
  topic?: string
  tls?: boolean | tls.ConnectionOptions
  sasl?: { mechanism: 'plain' | 'scram-sha-256' | 'scram-sha-512'; username: string; password: string }
}

/** Used until its first failure, then destroyed and replaced: kafkajs does not recover from every state. */
export interface KafkaClient {
  producer(): Producer
  consumer(config: ConsumerConfig): Consumer
  /** Creates `topic` unless it exists, so that the right to create is needed only when it does not. */
  ensureTopic(topic: string): Promise<void>
  /** Undefined if there is no such topic. `maxBytes` is absent without the right to read its settings. */
  describeTopic(topic: string): Promise<{ maxBytes?: number } | undefined>
  /** Cuts every connection and refuses new ones, which fails all calls in flight. */
  destroy(): void
}

export const DEFAULT_TOPIC = 'understudy.exchanges'
export const MAX_RECORD_BYTES = 32 * 2 ** 20
export const REQUEST_TIMEOUT_MS = 10_000

const PARTITIONS = 12
const HOUR_MS = 3_600_000
const TOPIC_SETTINGS = {
  // With room for the key and the framing.
  'max.message.bytes': MAX_RECORD_BYTES + 2 ** 16,
  'retention.ms': 24 * HOUR_MS,
  // Only closed segments expire.
  'segment.ms': HOUR_MS,
}
const RETRY = { retries: 4, initialRetryTime: 50, maxRetryTime: 250, restartOnFailure: async () => false }

let patched = false

export function kafkaClient(options: KafkaOptions): KafkaClient {
  if (!patched) patchKafkajs()
  const sockets = new Set<net.Socket>()
  let destroyed = false
  // kafkajs moves on from a first broker that refuses, but never from one that is frozen.
  const first = randomInt(options.brokers.length)
  const kafka = new kafkajs.Kafka({
    clientId: 'understudy',
    brokers: [...options.brokers.slice(first), ...options.brokers.slice(0, first)],
    sasl: options.sasl as SASLOptions | undefined,
    connectionTimeout: 5000,
    requestTimeout: REQUEST_TIMEOUT_MS,
    retry: RETRY,
    logLevel: kafkajs.logLevel.NOTHING,
    socketFactory({ host, port, onConnect }) {
      if (destroyed) throw new Error('the client is closed')
      const socket = connect(host, port, options.tls, onConnect).setNoDelay().setKeepAlive(true, 60_000)
      sockets.add(socket)
      return socket.once('close', () => sockets.delete(socket))
    },
  })

  return {
    producer: () =>
      kafka.producer({ allowAutoTopicCreation: false, createPartitioner: kafkajs.Partitioners.DefaultPartitioner }),
    consumer: (config) => kafka.consumer({ ...config, allowAutoTopicCreation: false, retry: RETRY }),
    async ensureTopic(topic) {
      const admin = kafka.admin({ retry: RETRY })
      await admin.connect()
      if (!(await exists(admin, topic))) await create(admin, topic)
      await admin.disconnect()
    },
    async describeTopic(topic) {
      const admin = kafka.admin({ retry: RETRY })
      await admin.connect()
      const found = (await exists(admin, topic)) ? { maxBytes: await maxBytesOf(admin, topic) } : undefined
      await admin.disconnect()
      return found
    },
    destroy() {
      destroyed = true
      for (const socket of sockets) socket.destroy(new Error('the client is closed'))
    },
  }
}

/** The protocol's name for what went wrong, such as `MESSAGE_TOO_LARGE`, from under kafkajs's wrappers. */
export function errorType(error: unknown): string | undefined {
  const { type, cause } = error as { type?: string; cause?: unknown }
  return type ?? (cause ? errorType(cause) : undefined)
}

function connect(host: string, port: number, secure: KafkaOptions['tls'], onConnect: () => void): net.Socket {
  if (!secure) return net.connect({ host, port }, onConnect)
  const servername = net.isIP(host) ? undefined : host
  return tls.connect({ servername, ...(secure === true ? {} : secure), host, port }, onConnect)
}

async function exists(admin: Admin, topic: string): Promise<boolean> {
  try {
    await admin.fetchTopicMetadata({ topics: [topic] })
    return true
  } catch (error) {
    if (errorType(error) === 'UNKNOWN_TOPIC_OR_PARTITION') return false
    throw error
  }
}

async function maxBytesOf(admin: Admin, name: string): Promise<number | undefined> {
  const resources = [{ type: kafkajs.ConfigResourceTypes.TOPIC, name, configNames: ['max.message.bytes'] }]
  try {
    const described = await admin.describeConfigs({ resources, includeSynonyms: false })
    return Number(described.resources[0]?.configEntries[0]?.configValue) || undefined
  } catch (error) {
    if (errorType(error) === 'TOPIC_AUTHORIZATION_FAILED') return undefined
    throw error
  }
}

async function create(admin: Admin, topic: string): Promise<void> {
  const configEntries = Object.entries(TOPIC_SETTINGS).map(([name, value]) => ({ name, value: String(value) }))
  try {
    await admin.createTopics({ topics: [{ topic, numPartitions: PARTITIONS, configEntries }], waitForLeaders: false })
  } catch (error) {
    const reason = (error as { errors?: Error[] }).errors?.[0] ?? (error as Error)
    throw new Error(`The topic ${topic} does not exist and could not be created: ${reason.message}`)
  }
  // Brokers hear of a new topic a moment after the controller has made it.
  for (let tries = 0; tries < 50 && !(await exists(admin, topic)); tries++) await sleep(100)
}

function patchKafkajs(): void {
  patched = true
  // After each response, kafkajs 2.2.4 arms a timer to look at its queue of held-back requests. With the queue empty
  // the delay is negative and the timer re-arms itself for ever. Holding a request back arms it anyway.
  const queue = createRequire(import.meta.url)('kafkajs/src/network/requestQueue/index.js').prototype
  const schedule = queue.scheduleCheckPendingRequests
  queue.scheduleCheckPendingRequests = function (this: { pending: unknown[] }): void {
    if (this.pending.length > 0) schedule.call(this)
  }
}

/** Lets consumers read every compression. Publishers leave it alone: their host app may have codecs of its own. */
export function registerCodecs(): void {
  for (const name of ['GZIP', 'Snappy', 'LZ4', 'ZSTD'] as const) {
    const type = kafkajs.CompressionTypes[name]
    // Of these, kafkajs can write only gzip.
    const own = name === 'GZIP' && kafkajs.CompressionCodecs[type]()
    kafkajs.CompressionCodecs[type] = () => ({ ...own, decompress: (data: Buffer) => openBatch(name, data) })
  }
}
