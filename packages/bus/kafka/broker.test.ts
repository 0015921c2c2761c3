import { spawn } from 'node:child_process'
import { once } from 'node:events'
import kafkajs from 'kafkajs'
import { beforeAll, expect, it, onTestFinished } from 'vitest'
import { selfSignedCertificate } from '../../../test/servers/certificate.js'
import { describeWith } from '../../../test/servers/describe-with.js'
import { freePort, type KafkaServer, startKafka } from '../../../test/servers/index.js'
import { recordingLog } from '../../../test/servers/recording-log.js'
import { RecordTooLargeError } from '../bus.js'
import { type KafkaOptions, kafkaClient } from './client.js'
import { kafkaPublisher } from './publisher.js'
import { kafkaSubscribe } from './subscribe.js'
import { describeTopic } from './topic.js'

const PASSWORD = 'correct-horse'
const MODULES = 'org.apache.kafka.common.security'
const MIB = 2 ** 20
/** As a hosted cluster might have it, for the topic `hosted`. */
const POLICY = `
  import org.apache.kafka.common.errors.PolicyViolationException;
  public class Policy implements org.apache.kafka.server.policy.CreateTopicPolicy {
    public void configure(java.util.Map<String, ?> settings) {}
    public void close() {}
    public void validate(RequestMetadata request) {
      var settings = request.configs();
      var isTooLarge = Integer.parseInt(settings.getOrDefault("max.message.bytes", "0")) > 3000000;
      if (request.topic().equals("hosted") && (isTooLarge || settings.containsKey("segment.ms")))
        throw new PolicyViolationException("not on this plan");
    }
  }`

function open(options) {
  const log = recordingLog()
  const got = []
  const publisher = kafkaPublisher(options, log)
  const subscription = kafkaSubscribe(
    { ...options, group: options.topic },
    log,
  )(async ({ value, acknowledge }) => {
    got.push(String(value))
    acknowledge()
  })
  onTestFinished(() => Promise.all([publisher.close(), subscription.close()]))
  const send = (value) => publisher.publish({ key: 'k', value: Buffer.from(value) })
  async function carries(value) {
    await expect.poll(() => send(value), { timeout: 60_000 }).toBeUndefined()
    await expect.poll(() => got, { timeout: 60_000 }).toContain(value)
  }
  return { log, send, carries, ready: subscription.ready }
}

describeWith(['kafka'], 'with a broker of its own', () => {
  let kafka: KafkaServer
  let secure: KafkaOptions

  beforeAll(async () => {
    const { key, cert } = selfSignedCertificate()
    const port = await freePort()
    const listener = 'listener.name.sasl_ssl'
    kafka = await startKafka({
      listeners: { SASL_SSL: port },
      scram: [256, 512].map((bits) => `SCRAM-SHA-${bits}=[name=owner,password=${PASSWORD}]`),
      policy: POLICY,
      settings: {
        'socket.request.max.bytes': 4 * MIB,
        'ssl.keystore.type': 'PEM',
        'ssl.keystore.key': key.replaceAll('\n', '\\n'),
        'ssl.keystore.certificate.chain': cert.replaceAll('\n', '\\n'),
        'sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-256,SCRAM-SHA-512',
        [`${listener}.plain.sasl.jaas.config`]: `${MODULES}.plain.PlainLoginModule required user_owner="${PASSWORD}" user_guest="${PASSWORD}";`,
        [`${listener}.scram-sha-256.sasl.jaas.config`]: `${MODULES}.scram.ScramLoginModule required;`,
        [`${listener}.scram-sha-512.sasl.jaas.config`]: `${MODULES}.scram.ScramLoginModule required;`,
        'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
        'super.users': 'User:ANONYMOUS;User:owner',
      },
    })
    secure = { brokers: [`127.0.0.1:${port}`], tls: { ca: cert } }
    return kafka.close
  })

  const as = (username, mechanism = 'plain', password = PASSWORD) => ({
    ...secure,
    sasl: { mechanism, username, password },
  })

  for (const mechanism of ['plain', 'scram-sha-256', 'scram-sha-512']) {
    it(`signs in over TLS with ${mechanism}`, async () => {
      await open({ ...as('owner', mechanism), topic: mechanism }).carries('a')
    })

    it(`reports a wrong password for ${mechanism} without showing it`, async () => {
      const { send, log, ready } = open({ ...as('owner', mechanism, 'wrong-horse'), topic: mechanism })
      await expect(send('a')).rejects.toThrow(/authentication failed/i)
      await expect.poll(() => log.lines.filter((line) => /authentication failed/i.test(line))).toHaveLength(2)
      expect(log.lines.join()).not.toContain('horse')
      expect(ready()).toBe(false)
    })
  }

  it('does not trust an unknown certificate', async () => {
    await expect(open({ ...as('owner'), tls: true, topic: 'a' }).send('a')).rejects.toThrow(/self.signed certificate/)
  })

  async function maxBytesOf(topic) {
    const client = kafkaClient(kafka)
    onTestFinished(client.destroy)
    return (await client.administer((admin) => describeTopic(admin, topic))).maxBytes
  }

  it.each([
    ['hosted', 3_000_000],
    ['small-requests', 4 * MIB - 2 ** 16],
  ])('gives the topic %s the largest records that the broker allows, and refuses larger ones', async (topic, most) => {
    const { send, carries, log } = open({ brokers: kafka.brokers, topic })
    await carries('a'.repeat(most - 1000))
    expect(await maxBytesOf(topic)).toBe(most)
    log.lines.length = 0
    for (const bytes of [most + 1, 5 * MIB])
      await expect(send(Buffer.alloc(bytes))).rejects.toThrow(RecordTooLargeError)
    await send('small')
    expect(log.lines.filter((line) => line.includes('Publishing'))).toEqual([])
  })

  async function allowGuest(name) {
    const admin = new kafkajs.Kafka({ brokers: kafka.brokers, connectionTimeout: 30_000 }).admin()
    onTestFinished(admin.disconnect)
    const { AclResourceTypes: types, AclOperationTypes: operations } = kafkajs
    await admin.createAcls({
      acl: [
        [types.TOPIC, operations.READ],
        [types.TOPIC, operations.WRITE],
        [types.GROUP, operations.READ],
      ].map(([resourceType, operation]) => ({
        resourceType,
        operation,
        resourceName: name,
        resourcePatternType: kafkajs.ResourcePatternTypes.LITERAL,
        permissionType: kafkajs.AclPermissionTypes.ALLOW,
        principal: 'User:guest',
        host: '*',
      })),
    })
    return () => admin.createTopics({ topics: [{ topic: name }], waitForLeaders: false })
  }

  it('gives up on a record that the broker hangs up on, where the user may not read its limit', async () => {
    await (await allowGuest('unexplained'))()
    const publisher = kafkaPublisher({ ...as('guest'), topic: 'unexplained' }, recordingLog())
    onTestFinished(publisher.close)
    const record = { key: 'k', value: Buffer.alloc(5 * MIB) }
    await expect.poll(() => publisher.publish(record).catch(({ name }) => name)).toBe('RecordTooLargeError')
    await publisher.publish({ key: 'k', value: Buffer.from('small') })
  })

  it('needs no right to create a topic that exists, and says when it lacks one', async () => {
    const create = await allowGuest('guarded')
    const guest = open({ ...as('guest'), topic: 'guarded' })
    await expect.poll(() => guest.send('a').catch(String)).toMatch(/guarded does not exist and could not be created/)
    await create()
    await guest.carries('a')
  })

  it('works although one of the listed brokers is down', async () => {
    await open({ brokers: [`127.0.0.1:${await freePort()}`, ...kafka.brokers], topic: 'seeds' }).carries('a')
  })

  it('resumes after a restart, whether opened before or during it', { timeout: 150_000 }, async () => {
    const before = open({ brokers: kafka.brokers, topic: 'before' })
    await before.carries('a')
    before.log.lines.length = 0
    await kafka.kill()
    const during = open({ brokers: kafka.brokers, topic: 'during' })
    for (const bus of [before, during, before]) await expect(bus.send('lost')).rejects.toThrow()
    await expect.poll(before.ready).toBe(false)
    await kafka.restart()
    await Promise.all([before.carries('b'), during.carries('b')])
    expect(before.log.lines.filter((line) => line.startsWith('error Publishing'))).toHaveLength(1)
  })

  it('fails calls during a freeze, lets a process close and exit, and resumes', { timeout: 150_000 }, async () => {
    const options = { brokers: kafka.brokers, topic: 'frozen' }
    const bus = open(options)
    await bus.carries('a')
    const script = `
      const { kafkaPublisher } = await import('${new URL('publisher.ts', import.meta.url)}')
      const { kafkaSubscribe } = await import('${new URL('subscribe.ts', import.meta.url)}')
      const options = ${JSON.stringify(options)}
      const publisher = kafkaPublisher(options, console)
      const publish = () => publisher.publish({ key: 'k', value: Buffer.from('x') })
      await publish()
      const delivery = await new Promise((resolve) => {
        globalThis.subscription = kafkaSubscribe(options, console)(async (delivery) => resolve(delivery))
      })
      process.send('ready')
      await new Promise((resolve) => process.once('message', resolve))
      delivery.acknowledge()
      await Promise.all([publish().catch(() => {}), publisher.close(), subscription.close()])`
    const child = spawn(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', script], {
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    })
    onTestFinished(() => void child.kill())
    await once(child, 'message')
    kafka.freeze()
    onTestFinished(kafka.thaw)
    child.send('frozen')
    await expect(bus.send('b')).rejects.toThrow()
    await expect.poll(bus.ready).toBe(false)
    await expect.poll(() => child.exitCode).toBe(0)
    kafka.thaw()
    await bus.carries('c')
    await expect.poll(bus.ready).toBe(true)
  })
})
