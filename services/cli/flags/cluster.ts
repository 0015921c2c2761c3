import { readFileSync } from 'node:fs'
import { z } from 'zod'
import type { KafkaOptions } from '../../../packages/bus/kafka/client.js'
import { UsageError } from '../../../packages/runtime/usage-error.js'
import { checked, oneOf, optional, port, required, text, toggle, url, type Values } from './flags.js'

const topicName = checked(z.string().regex(/^[\w.-]{1,249}$/, 'may hold only letters, digits, ".", "_" and "-"'))
const mechanism = oneOf('plain', 'scram-sha-256', 'scram-sha-512')

function brokers(list: string, name: string): string[] {
  const hosts = list.split(',').map((broker) => broker.trim())
  if (hosts.every((host) => /^[^\s/@]+:\d{1,5}$/.test(host))) return hosts
  throw new UsageError(`${name} must be host:port pairs with commas between them, such as kafka-1:9092,kafka-2:9092`)
}

export function pem(file: string, name: string): string {
  let content: string
  try {
    content = readFileSync(file, 'utf8')
  } catch (error) {
    throw new UsageError(`${name}: cannot read ${file} (${(error as NodeJS.ErrnoException).code}). Check the path.`)
  }
  if (!content.includes('-----BEGIN '))
    throw new UsageError(`${name}: ${file} is not a PEM file. Convert it with openssl.`)
  return content
}

export const kafkaFlags = {
  kafka: required('BROKERS', 'Kafka, as host:port,host:port', brokers),
  kafkaTopic: required('NAME', 'the topic of sealed exchanges', topicName, 'understudy.exchanges'),
  kafkaTls: toggle('connect with TLS; any certificate flag implies it'),
  kafkaCa: optional('FILE', "the brokers' certificate authority", pem),
  kafkaCert: optional('FILE', 'a client certificate', pem),
  kafkaKey: optional('FILE', "the client certificate's key", pem),
  kafkaSasl: optional('MECHANISM', 'plain, scram-sha-256 or scram-sha-512', mechanism),
  kafkaUsername: optional('NAME', 'the SASL user', text),
  kafkaPassword: optional('PASSWORD', 'the SASL password; prefer the variable', text),
}

export const consumerFlags = {
  kafkaGroup: required('NAME', 'the consumer group', topicName, 'understudy'),
  plainTopic: optional('NAME', 'also read JSON exchanges that your own gateway publishes here', topicName),
}

export const redisFlags = {
  redis: required('URL', 'Redis', url(/^rediss?:\/\//, 'redis://127.0.0.1:6379')),
  redisPrefix: optional('TEXT', 'put before every key, so that installations can share a Redis', text),
}

const postgresUrl = url(/^postgres(ql)?:\/\//, 'postgres://user:password@127.0.0.1/understudy')
export const storeFlags = { store: required('URL', "Understudy's own PostgreSQL database", postgresUrl) }
export const statusFlags = { statusPort: optional('PORT', 'serve /healthz, /readyz and /metrics here', port) }

/** Throws a `UsageError` if only some of the TLS or SASL flags that go together are given. */
export function kafkaOptions(flags: Values<typeof kafkaFlags>): KafkaOptions {
  const { kafkaCa: ca, kafkaCert: cert, kafkaKey: key } = flags
  const { kafkaSasl: mechanism, kafkaUsername: username, kafkaPassword: password } = flags
  if (!cert !== !key) throw new UsageError('--kafka-cert and --kafka-key go together. Give both.')
  const sasl = mechanism && username && password ? { mechanism, username, password } : undefined
  if (!sasl && (mechanism || username || password)) {
    throw new UsageError('--kafka-sasl, --kafka-username and --kafka-password go together. Give all three.')
  }
  return { brokers: flags.kafka, topic: flags.kafkaTopic, tls: ca || cert ? { ca, cert, key } : flags.kafkaTls, sasl }
}
