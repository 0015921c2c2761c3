import { createHook } from 'node:async_hooks'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import kafkajs from 'kafkajs'
import { beforeEach, expect, it, onTestFinished } from 'vitest'
import { describeWith } from '../../../test/servers/describe-with.js'
import { freshKafka } from '../../../test/servers/index.js'
import { recordingLog } from '../../../test/servers/recording-log.js'
import { RecordTooLargeError } from '../bus.js'
import { kafkaPublisher } from './publisher.js'
import { kafkaSubscribe } from './subscribe.js'

describeWith(['kafka'], 'on Kafka', () => {
  let options: Awaited<ReturnType<typeof freshKafka>>
  let admin: kafkajs.Admin
  let log: ReturnType<typeof recordingLog>

  beforeEach(async () => {
    options = await freshKafka()
    log = recordingLog()
    admin = new kafkajs.Kafka({ ...options, connectionTimeout: 30_000, logLevel: kafkajs.logLevel.NOTHING }).admin()
    return () => admin.disconnect()
  })

  function sender(topic = options.topic) {
    const publisher = kafkaPublisher({ ...options, topic }, log)
    onTestFinished(publisher.close)
    return (value, key = 'k') => publisher.publish({ key, value: Buffer.from(value) })
  }

  function reader(more = {}, accept = async () => {}) {
    const got = []
    const subscription = kafkaSubscribe(
      { ...options, ...more },
      log,
    )(async (delivery) => {
      got.push(delivery)
      await accept()
    })
    onTestFinished(subscription.close)
    return { ...subscription, got, values: () => got.map(({ value }) => String(value)) }
  }

  function blocker() {
    const gate = new EventTarget()
    const opened = once(gate, 'open')
    return { wait: async () => void (await opened), open: () => gate.dispatchEvent(new Event('open')) }
  }

  async function createTopic(topic, name, value) {
    await admin.createTopics({ topics: [{ topic, configEntries: [{ name, value }] }], waitForLeaders: false })
    await expect.poll(() => admin.listTopics()).toContain(topic)
  }

  const members = async () => (await admin.describeGroups([options.group])).groups[0].members.map((m) => m.memberId)

  it('creates the topic, and a new group reads it from the start', async () => {
    const before = Date.now()
    await sender()('early')
    const { got } = reader()
    await expect.poll(() => got.length).toBe(1)
    expect(got[0].position).toMatchObject({ stream: expect.stringContaining(`${options.topic}/`), offset: 0 })
    expect(got[0].position.at).toBeGreaterThanOrEqual(before)
    expect(await admin.fetchTopicOffsets(options.topic)).toHaveLength(12)
  })

  it('resumes after the last acknowledgement, even one that came after stop', async () => {
    const send = sender()
    for (const value of 'abc') await send(value)
    const first = reader()
    await expect.poll(first.values).toEqual(['a', 'b', 'c'])
    await first.stop()
    first.got[1].acknowledge()
    await first.close()
    await expect.poll(reader().values).toEqual(['c'])
  })

  it('says that a record is too large, whether for the topic or for any, and carries on', async () => {
    await createTopic(options.topic, 'max.message.bytes', '1000')
    const send = sender()
    await expect(send(Buffer.alloc(2000))).rejects.toThrow(RecordTooLargeError)
    await expect(send(Buffer.alloc(2 ** 25 + 1))).rejects.toThrow(RecordTooLargeError)
    await send('small')
  })

  it.each(['gzip', 'snappy', 'lz4', 'zstd'])('reads a plain topic compressed with %s', async (compression) => {
    const plainTopic = `${options.topic}.plain`
    // The broker compresses, with the same code as a Java producer.
    await createTopic(plainTopic, 'compression.type', compression)
    const values = ['{"a":1}', JSON.stringify(Array.from({ length: 50_000 }, (_, i) => i))]
    const send = sender(plainTopic)
    for (const value of values) await send(value)
    const plain = reader({ plainTopic })
    await expect.poll(() => (plain.got.length === 2 ? plain.values() : log.lines)).toEqual(values)
    expect(plain.got[0].format).toBe('plain')
  })

  it.each(['gzip', 'snappy', 'lz4', 'zstd'])(
    'steps over a %s batch that inflates past the limit',
    async (compression) => {
      const plainTopic = `${options.topic}.plain`
      const configEntries = [
        { name: 'compression.type', value: compression },
        { name: 'max.message.bytes', value: String(2 ** 26) },
      ]
      await admin.createTopics({ topics: [{ topic: plainTopic, configEntries }], waitForLeaders: false })
      await expect.poll(() => admin.listTopics()).toContain(plainTopic)
      const producer = new kafkajs.Kafka({ ...options, logLevel: kafkajs.logLevel.NOTHING }).producer()
      await producer.connect()
      onTestFinished(() => producer.disconnect())
      const half = Buffer.alloc(2 ** 24 + 1)
      for (const values of [['before'], [half, half], ['after']]) {
        await producer.send({ topic: plainTopic, messages: values.map((value) => ({ value })) })
      }
      const plain = reader({ plainTopic })
      const cause = `in a ${compression} batch that inflates to over 32 MiB`
      await expect.poll(() => plain.got.map(({ position }) => position.offset)).toEqual([0, 1, 2, 3])
      expect(plain.got.map(({ value, unreadable }) => unreadable ?? String(value))).toEqual([
        'before',
        cause,
        cause,
        'after',
      ])
    },
  )

  it('names a plain topic that is missing, and reads sealed records meanwhile', async () => {
    await sender()('sealed')
    const both = reader({ plainTopic: 'misspelt' })
    await expect.poll(both.values).toEqual(['sealed'])
    await expect.poll(() => log.lines.join()).toContain('The topic misspelt does not exist')
    expect(both.ready()).toBe(false)
  })

  it('logs nothing of a record that accept rejects', async () => {
    await sender()('4111111111111111')
    const { got } = reader({}, () => Promise.reject(new SyntaxError('4111111111111111 is not JSON')))
    await expect.poll(() => got.length).toBeGreaterThan(2)
    expect(log.lines.filter((line) => line.includes('SyntaxError'))).toHaveLength(1)
    expect(log.lines.join()).not.toContain('4111')
  })

  it('arms few timers between requests', async () => {
    const send = sender()
    await send('first')
    let armed = 0
    const hook = createHook({ init: (_id, type) => void (type === 'Timeout' && armed++) }).enable()
    // A chain of 1 ms timers keeps pace with a spinning one, which would double the count.
    for (let i = 0; i < 200; i++) await new Promise((resolve) => setTimeout(resolve, 1))
    hook.disable()
    expect(armed).toBeLessThan(250)
  })

  it('makes room for a newcomer while accept blocks, and drops acknowledgements from before', async () => {
    const send = sender()
    for (let key = 0; key < 24; key++) await send(`${key}`, `${key}`)
    const gate = blocker()
    const first = reader({}, gate.wait)
    onTestFinished(gate.open)
    await expect.poll(() => first.got.length).toBe(1)
    const [firstId] = await members()
    const second = reader()
    await expect.poll(() => second.got.length).toBeGreaterThan(0)
    expect(await members()).toContain(firstId)
    expect(first.got).toHaveLength(1)
    first.got[0].acknowledge()
    gate.open()
    await expect.poll(() => new Set([...first.values(), ...second.values()]).size).toBe(24)
    await first.close()
    const [{ partitions }] = await admin.fetchOffsets({ groupId: options.group, topics: [options.topic] })
    expect(partitions.filter(({ offset }) => offset !== '-1')).toEqual([])
  })

  it('stays in the group while accept blocks for longer than it takes to expel a killed verifier', async () => {
    await sender()('a')
    const gate = blocker()
    const blocked = reader({}, gate.wait)
    onTestFinished(gate.open)
    await expect.poll(blocked.values).toEqual(['a'])
    const before = await members()

    const group = `${options.group}.other`
    const script = `
      const { kafkaSubscribe } = await import('${new URL('subscribe.ts', import.meta.url)}')
      kafkaSubscribe(${JSON.stringify({ ...options, group })}, console)(() => process.kill(process.pid, 'SIGKILL'))`
    const doomed = spawn(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', script])
    onTestFinished(() => void doomed.kill())
    expect(await once(doomed, 'exit')).toEqual([null, 'SIGKILL'])
    await expect.poll(reader({ group }).values).toEqual(['a'])

    expect(await members()).toEqual(before)
    expect(blocked.ready()).toBe(true)
  })

  it('makes a deleted topic anew and carries on', async () => {
    const send = sender()
    const { values } = reader()
    await send('before')
    await expect.poll(values).toEqual(['before'])
    await admin.deleteTopics({ topics: [options.topic] })
    await expect
      .poll(() => send('after').then(values), { interval: 250 })
      .toEqual(expect.arrayContaining(['before', 'after']))
  })
})
