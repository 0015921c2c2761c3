import kafkajs from 'kafkajs'
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest'
import { kafkaPublisher } from '../../packages/bus/kafka/publisher.js'
import { kafkaSubscribe } from '../../packages/bus/kafka/subscribe.js'
import { run, scratchFolder } from '../harness/command.js'
import { describeWith } from '../servers/describe-with.js'
import { freshDatabase, freshRedis, type KafkaServer, startKafkaCluster } from '../servers/index.js'
import { recordingLog } from '../servers/recording-log.js'
import { PATIENT, type Rig, startRig } from './rig.js'

const SLOW = { timeout: 300_000 }

describeWith(['kafka', 'redis', 'postgres'], 'on three brokers', () => {
  let nodes: KafkaServer[] = []
  let rig: Rig
  beforeAll(async () => {
    nodes = await startKafkaCluster(3, { settings: { 'min.insync.replicas': 2 } })
    const kafka = { brokers: nodes[0].brokers, topic: 'drills', group: 'drills' }
    rig = await startRig({ kafka, redis: await freshRedis(), store: await freshDatabase() })
  }, 240_000)
  afterAll(() => Promise.all([rig, ...nodes].map((each) => each?.close())))

  /** Uses kafkajs as another program would. */
  async function administer(work) {
    const admin = new kafkajs.Kafka({ ...rig.bus, retry: { retries: 1 }, logLevel: kafkajs.logLevel.NOTHING }).admin()
    return work(admin).finally(() => admin.disconnect())
  }
  const partitionsOf = async (topic: string) =>
    (await administer((admin) => admin.fetchTopicMetadata({ topics: [topic] }))).topics[0].partitions
  const allInSync = (topic: string) =>
    expect.poll(async () => (await partitionsOf(topic)).filter(({ isr }) => isr.length < 3), PATIENT).toEqual([])
  const doctor = async (topic: string) =>
    (await run(['doctor', '--kafka', rig.bus.brokers.join(), '--kafka-topic', topic], { cwd: scratchFolder() })).stdout

  it('doctor accepts the topic as it is created, and warns of one that needs all its replicas', SLOW, async () => {
    const topics = [
      { topic: 'strict', replicationFactor: 3, configEntries: [{ name: 'min.insync.replicas', value: '3' }] },
    ]
    await administer((admin) => admin.createTopics({ topics, waitForLeaders: false }))
    expect((await partitionsOf(rig.bus.topic)).map(({ replicas }) => replicas.length)).toEqual(Array(12).fill(3))
    expect(await doctor(rig.bus.topic)).toMatch(/Faults: 0.*Warnings: 0/s)
    expect(await doctor('strict')).toMatch(
      /warning +kafka +strict takes no records while.*\n.*min.insync.replicas to 2/,
    )
  })

  it('requests are verified while each broker in turn is down, and the books balance', SLOW, async () => {
    await rig.losesNothing(async (load, name) => {
      for (const node of nodes) {
        await node.kill(node === nodes[1] ? 'SIGKILL' : 'SIGTERM')
        const downAt = load.sent()
        const counted = async () => {
          const { match, mismatch } = (await rig.roles.admin.api.api(name)).counts
          return match + mismatch
        }
        await expect.poll(counted, PATIENT).toBeGreaterThan(downAt + 50)
        await node.restart()
        await Promise.all([rig.bus.topic, '__consumer_offsets'].map(allInSync))
      }
    })
  })

  it("a topic of the first release's, with one replica, works on the brokers that are up", SLOW, async () => {
    const options = { brokers: rig.bus.brokers, topic: 'released', group: 'released' }
    const topics = [{ topic: options.topic, numPartitions: 12, replicationFactor: 1 }]
    await administer((admin) => admin.createTopics({ topics, waitForLeaders: false }))
    function publisher() {
      const { publish, close } = kafkaPublisher(options, recordingLog())
      onTestFinished(close)
      return async (name: string) => {
        const keys = Array.from({ length: 24 }, (_, n) => `${name} ${n}`)
        for (const key of keys) await publish({ key, value: Buffer.from(key) })
        return keys
      }
    }
    const running = publisher()
    await expect.poll(() => partitionsOf(options.topic)).toHaveLength(12)
    const before = await running('before')

    await nodes[2].kill()
    const during = await running('still listed')
    await expect.poll(() => partitionsOf(options.topic).catch(String), PATIENT).toMatch(/no leader/)
    during.push(...(await running('leaderless')), ...(await publisher()('newcomer')))
    const got = new Set<string>()
    const subscription = kafkaSubscribe(
      options,
      recordingLog(),
    )(async ({ value, acknowledge }) => {
      got.add(String(value))
      acknowledge()
    })
    onTestFinished(subscription.close)
    const missing = (keys: string[]) => keys.filter((key) => !got.has(key))
    await expect.poll(() => missing(during), PATIENT).toEqual([])
    expect(missing(before)).not.toEqual([])
    expect(await doctor(options.topic)).toMatch(
      /warning +kafka +released has a replication factor of 1 on 3 brokers.*fault +kafka +released has no leader for 4 /s,
    )

    await nodes[2].restart()
    await expect.poll(() => missing(before), PATIENT).toEqual([])
  })
})
