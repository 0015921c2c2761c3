import { setTimeout as sleep } from 'node:timers/promises'
import kafkajs, { type Admin, type ConfigResourceTypes, type PartitionMetadata } from 'kafkajs'
import { errorType } from './errors.js'

export const MAX_RECORD_BYTES = 32 * 2 ** 20
export const REPLICAS = 3

/** Room for a record's key and framing. */
const FRAMING_BYTES = 2 ** 16
const PARTITIONS = 12
const HOUR_MS = 3_600_000
/** The broker's default, which also gets the real error where no number of replicas is allowed. */
const DEFAULT_REPLICAS = -1
const REFUSALS = ['POLICY_VIOLATION', 'INVALID_CONFIG', 'INVALID_REPLICATION_FACTOR']

export interface TopicDescription {
  /** The largest record that the topic and the broker take. Absent without the right to read the topic's settings. */
  maxBytes?: number
  /** How many replicas must be in sync for a record to be taken. Absent without that right too. */
  minInSync?: number
  /** The fewest that any partition has. */
  replicas: number
  /** The brokers that are up, or that hold a replica. */
  brokers: number
  leaderless: number
}

/** Creates `topic` unless it exists, so that the right to create is needed only when it does not. */
export async function ensureTopic(admin: Admin, topic: string): Promise<void> {
  if (await partitionsOf(admin, topic)) return
  try {
    await create(admin, topic)
  } catch (error) {
    const reason = (error as { errors?: Error[] }).errors?.[0] ?? (error as Error)
    throw new Error(`The topic ${topic} does not exist and could not be created: ${reason.message}`)
  }
  // Brokers hear of a new topic a moment after the controller has made it.
  for (let tries = 0; tries < 50 && !(await partitionsOf(admin, topic)); tries++) await sleep(100)
}

/** Undefined if there is no such topic. */
export async function describeTopic(admin: Admin, topic: string): Promise<TopicDescription | undefined> {
  const partitions = await partitionsOf(admin, topic)
  if (!partitions) return undefined
  const { brokers } = await admin.describeCluster()
  const maxBytes = await settingOf(admin, kafkajs.ConfigResourceTypes.TOPIC, topic, 'max.message.bytes')
  return {
    maxBytes: maxBytes && Math.min(maxBytes, await brokerLimit(admin)),
    minInSync: await settingOf(admin, kafkajs.ConfigResourceTypes.TOPIC, topic, 'min.insync.replicas'),
    replicas: Math.min(...partitions.map(({ replicas }) => replicas.length)),
    brokers: new Set([...brokers.map(({ nodeId }) => nodeId), ...partitions.flatMap(({ replicas }) => replicas)]).size,
    leaderless: partitions.filter(({ leader }) => leader < 0).length,
  }
}

/** The largest record that a broker reads at all, as far as this user may know. At a larger one, it hangs up. */
export async function brokerLimit(admin: Admin): Promise<number> {
  const [broker] = (await admin.describeCluster()).brokers
  const bytes = await settingOf(
    admin,
    kafkajs.ConfigResourceTypes.BROKER,
    `${broker?.nodeId}`,
    'socket.request.max.bytes',
  )
  return Math.min(MAX_RECORD_BYTES, (bytes ?? Number.POSITIVE_INFINITY) - FRAMING_BYTES)
}

async function partitionsOf(admin: Admin, topic: string): Promise<PartitionMetadata[] | undefined> {
  try {
    return (await admin.fetchTopicMetadata({ topics: [topic] })).topics[0]?.partitions
  } catch (error) {
    if (errorType(error) === 'UNKNOWN_TOPIC_OR_PARTITION') return undefined
    throw error
  }
}

/** Undefined if the broker will not tell. */
async function settingOf(
  admin: Admin,
  type: ConfigResourceTypes,
  name: string,
  setting: string,
): Promise<number | undefined> {
  try {
    const resources = [{ type, name, configNames: [setting] }]
    const described = await admin.describeConfigs({ resources, includeSynonyms: false })
    return Number(described.resources[0]?.configEntries[0]?.configValue) || undefined
  } catch (error) {
    if (errorType(error)) return undefined
    throw error
  }
}

/**
 * Finds out by dry runs what the cluster allows, since a hosted one has limits that it does not publish. Unlike a count
 * of the brokers that answer, that includes one which is down. A setting that is refused keeps the broker's default.
 */
async function create(admin: Admin, topic: string): Promise<void> {
  function request(replicationFactor: number, settings: object, validateOnly: boolean): Promise<boolean> {
    const configEntries = Object.entries(settings).map(([name, value]) => ({ name, value: String(value) }))
    const topics = [{ topic, numPartitions: PARTITIONS, replicationFactor, configEntries }]
    return admin.createTopics({ topics, validateOnly, waitForLeaders: false })
  }
  async function allows(replicas: number, settings: object): Promise<boolean> {
    try {
      await request(replicas, settings, true)
      return true
    } catch (error) {
      if (REFUSALS.includes(errorType(error) ?? '')) return false
      throw error
    }
  }

  let replicas = REPLICAS
  while (replicas > 0 && !(await allows(replicas, {}))) replicas--
  replicas ||= DEFAULT_REPLICAS
  const settings: Record<string, number> = {}
  // Only closed segments expire.
  for (const setting of [{ 'retention.ms': 24 * HOUR_MS }, { 'segment.ms': HOUR_MS }]) {
    if (await allows(replicas, { ...settings, ...setting })) Object.assign(settings, setting)
  }
  const wanted = (await brokerLimit(admin)) + FRAMING_BYTES
  const bytes = await largest(wanted, (each) => allows(replicas, { ...settings, 'max.message.bytes': each }))
  if (bytes > 0) settings['max.message.bytes'] = bytes
  await request(replicas, settings, false)
}

/** The largest number up to `most` that is allowed, by bisection, or 0. */
async function largest(most: number, isAllowed: (value: number) => Promise<boolean>): Promise<number> {
  let [allowed, refused] = [0, most + 1]
  for (let value = most; value > allowed; value = Math.floor((allowed + refused) / 2)) {
    if (await isAllowed(value)) allowed = value
    else refused = value
  }
  return allowed
}
