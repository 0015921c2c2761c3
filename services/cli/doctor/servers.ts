import { type KafkaOptions, kafkaClient } from '../../../packages/bus/kafka/client.js'
import { describeTopic, MAX_RECORD_BYTES, REPLICAS, type TopicDescription } from '../../../packages/bus/kafka/topic.js'
import type { RedisOptions } from '../../../packages/coordination/redis/coordination.js'
import { surveyRedis } from '../../../packages/coordination/redis/survey.js'
import type { Keys } from '../../../packages/secret/keys.js'
import { surveyStore } from '../../../packages/store/survey.js'
import { type Check, type CheckResult, fault, ok, skew, tooOld, warning } from './check.js'

/** A batch of small exchanges must always fit. */
const MIN_RECORD_BYTES = 1_000_000
/** Where Kafka keeps consumer groups. A group whose partition has no leader can read nothing. */
const GROUPS_TOPIC = '__consumer_offsets'

export function storeCheck(url: string): Check {
  return {
    name: 'store',
    fix: 'Check the address, role, password and database in --store, and that PostgreSQL is running.',
    async run() {
      const askedAt = Date.now()
      const { version, now, isReplica, mayCreate, applied, pending } = await surveyStore(url)
      const schema =
        pending === 0
          ? `its schema is at version ${applied}`
          : `the next start takes its schema from version ${applied} to ${applied + pending}`
      return [
        mayCreate
          ? ok(`PostgreSQL ${version}; ${schema}`)
          : fault(
              'This role may not create the schema understudy, or tables in it',
              'Make it the owner: CREATE SCHEMA understudy AUTHORIZATION role, or ALTER SCHEMA … OWNER TO role.',
            ),
        tooOld('PostgreSQL', version, '14'),
        isReplica && fault('It is a read-only standby', 'Point --store at the primary.'),
        skew('warning', now, askedAt),
      ]
    },
  }
}

export function redisCheck(options: RedisOptions, keys: Keys | undefined): Check {
  return {
    name: 'redis',
    fix: 'Check the address and password in --redis, and that Redis is running.',
    async run() {
      const askedAt = Date.now()
      const { info, opensSettings } = await surveyRedis(options, keys)
      const { redis_version: version = '0', maxmemory_policy: policy } = info
      return [
        ok(`Redis ${version}`),
        opensSettings && ok('The installation on it uses this secret'),
        keys && opensSettings === undefined && ok('No installation has left its settings under this prefix yet'),
        opensSettings === false &&
          fault(
            'The installation on it uses another secret',
            'Give every process the same UNDERSTUDY_SECRET, or give this installation its own --redis-prefix.',
          ),
        tooOld('Redis', version, '7'),
        info.cluster_enabled === '1' && fault('It is a cluster', 'Use a single Redis server.'),
        info.role === 'slave' && fault('It is a replica', 'Point --redis at the primary.'),
        Number(info.maxmemory) > 0 &&
          policy !== 'noeviction' &&
          warning(`It evicts keys (${policy}), and with them turns and retries`, 'Set maxmemory-policy noeviction.'),
        skew('warning', Number(info.server_time_usec) / 1000, askedAt),
      ]
    },
  }
}

export function kafkaCheck(options: KafkaOptions, topic: string, plainTopic: string | undefined): Check {
  return {
    name: 'kafka',
    fix: 'Check --kafka, its TLS and SASL flags, and that the addresses which the brokers advertise work from here.',
    async run() {
      const client = kafkaClient(options)
      const describe = (name: string): Promise<TopicDescription | undefined> =>
        client.administer((admin) => describeTopic(admin, name))
      try {
        const found = await describe(topic)
        // Few users may see it.
        const groups = await describe(GROUPS_TOPIC).catch(() => undefined)
        const maxBytes = found?.maxBytes ?? MAX_RECORD_BYTES
        const takes = `${topic} takes records of up to ${maxBytes} bytes`
        const raise = `Raise the topic's max.message.bytes and the brokers' socket.request.max.bytes above ${MAX_RECORD_BYTES}.`
        return [
          ok(
            found ? `The topic ${topic} is there` : `It answers; the first start creates ${topic}, if it has the right`,
          ),
          found &&
            !found.maxBytes &&
            warning("The topic's record size cannot be read", 'Allow this user DescribeConfigs on the topic.'),
          maxBytes < MIN_RECORD_BYTES
            ? fault(`${takes}, which is less than a batch may need`, raise)
            : maxBytes < MAX_RECORD_BYTES && warning(`${takes}; a larger exchange is skipped`, raise),
          ...(found ? replication(topic, found) : []),
          ...(groups ? replication(GROUPS_TOPIC, groups) : []),
          plainTopic !== undefined &&
            !(await describe(plainTopic)) &&
            fault(`There is no topic ${plainTopic}`, 'Create it, or correct --plain-topic.'),
        ]
      } finally {
        client.destroy()
      }
    },
  }
}

/** Whether a topic outlasts the loss of a broker, as far as the cluster has brokers for that. */
function replication(topic: string, found: TopicDescription): (CheckResult | false)[] {
  const { replicas, brokers, minInSync = 1, leaderless } = found
  const wanted = Math.min(REPLICAS, brokers)
  return [
    replicas < wanted &&
      warning(
        `${topic} has a replication factor of ${replicas} on ${brokers} brokers, so losing one puts records at risk`,
        `Raise it to ${wanted} with kafka-reassign-partitions.`,
      ),
    replicas > 1 &&
      minInSync >= replicas &&
      warning(
        `${topic} takes no records while one of its ${replicas} replicas is down`,
        `Set its min.insync.replicas to ${replicas - 1}.`,
      ),
    leaderless > 0 &&
      fault(
        `${topic} has no leader for ${leaderless} of its partitions, and their records cannot be read`,
        'Start the brokers that are down.',
      ),
  ]
}
