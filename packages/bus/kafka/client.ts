// The only module that connects with kafkajs.
import { randomInt } from 'node:crypto'
import { createRequire } from 'node:module'
import net from 'node:net'
import tls from 'node:tls'
import kafkajs, {
  type Admin,
  type Consumer,
  type ConsumerConfig,
  type KafkaConfig,
  type Producer,
  type SASLOptions,
} from 'kafkajs'
import { openBatch } from './batches.js'
import { ADMIN_ID, CLIENT_ID, METADATA_MAX_AGE_MS, partitioner, tolerateLeaderless } from './leaders.js'
import { spliceInto } from './splice.js'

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
  /** Runs `work` with an admin client that is connected for as long as it takes. */
  administer<T>(work: (admin: Admin) => Promise<T>): Promise<T>
  /** How many connections a broker has ended so far. */
  hangUps(): number
  /** Cuts every connection and refuses new ones, which fails all calls in flight. */
  destroy(): void
}

export const DEFAULT_TOPIC = 'understudy.exchanges'
export const REQUEST_TIMEOUT_MS = 10_000

const RETRY = { retries: 4, initialRetryTime: 50, maxRetryTime: 250, restartOnFailure: async () => false }

let patched = false

export function kafkaClient(options: KafkaOptions): KafkaClient {
  if (!patched) patchKafkajs()
  const sockets = new Set<net.Socket>()
  let destroyed = false
  let hangUps = 0
  // kafkajs moves on from a first broker that refuses, but never from one that is frozen.
  const first = randomInt(options.brokers.length)
  const config: KafkaConfig = {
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
      spliceInto(socket)
      socket.once('end', () => {
        if (!socket.writableEnded) hangUps++
      })
      socket.once('error', ({ code }: NodeJS.ErrnoException) => {
        if (code === 'EPIPE' || code === 'ECONNRESET') hangUps++
      })
      return socket.once('close', () => sockets.delete(socket))
    },
  }
  const kafka = new kafkajs.Kafka({ ...config, clientId: CLIENT_ID })
  const common = { allowAutoTopicCreation: false, metadataMaxAge: METADATA_MAX_AGE_MS }

  return {
    producer: () => kafka.producer({ ...common, createPartitioner: partitioner }),
    consumer: (own) => kafka.consumer({ ...own, ...common, retry: RETRY }),
    async administer(work) {
      const admin = new kafkajs.Kafka({ ...config, clientId: ADMIN_ID }).admin({ retry: RETRY })
      await admin.connect()
      return work(admin).finally(() => admin.disconnect())
    },
    hangUps: () => hangUps,
    destroy() {
      destroyed = true
      for (const socket of sockets) socket.destroy(new Error('the client is closed'))
    },
  }
}

function connect(host: string, port: number, secure: KafkaOptions['tls'], onConnect: () => void): net.Socket {
  if (!secure) return net.connect({ host, port }, onConnect)
  const servername = net.isIP(host) ? undefined : host
  return tls.connect({ servername, ...(secure === true ? {} : secure), host, port }, onConnect)
}

function patchKafkajs(): void {
  patched = true
  tolerateLeaderless()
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
