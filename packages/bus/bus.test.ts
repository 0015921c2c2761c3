import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { MessageChannel } from 'node:worker_threads'
import { describe, expect, it, onTestFinished } from 'vitest'
import { describeWith } from '../../test/servers/describe-with.js'
import { freshKafka } from '../../test/servers/index.js'
import { recordingLog } from '../../test/servers/recording-log.js'
import { portPublisher, portSubscribe } from './in-process.js'
import { kafkaPublisher } from './kafka/publisher.js'
import { kafkaSubscribe } from './kafka/subscribe.js'

function contract(connect) {
  async function open(accept) {
    const { publisher, subscribe } = await connect()
    const subscription = subscribe(accept)
    onTestFinished(() => Promise.all([publisher.close(), subscription.close()]))
    await expect.poll(subscription.ready, { timeout: 60_000 }).toBe(true)
    return {
      publisher,
      subscription,
      send: (value, key = 'k') => publisher.publish({ key, value: Buffer.from(value) }),
    }
  }

  it('delivers the very bytes, small and large, and leaves the sender its own', async () => {
    const got = []
    const { publisher } = await open(async (delivery) => void got.push(delivery))
    const values = [Buffer.from([0, 255, 10]), randomBytes(32 * 2 ** 20)]
    for (const value of values) await publisher.publish({ key: 'k', value })
    await expect.poll(() => got.length).toBe(2)
    expect(got.map(({ format, value }, i) => [format, value.equals(values[i])])).toEqual([
      ['sealed', true],
      ['sealed', true],
    ])
  })

  it('delivers one record at a time, each key in order', async () => {
    const got = []
    let running = 0
    let most = 0
    const { send } = await open(async ({ value }) => {
      most = Math.max(most, ++running)
      await new Promise(setImmediate)
      got.push(String(value))
      running--
    })
    const series = (key) => Array.from({ length: 20 }, (_, i) => `${key}${i}`)
    await Promise.all(
      [...'abcd'].map(async (key) => {
        for (const value of series(key)) await send(value, key)
      }),
    )
    await expect.poll(() => got.length).toBe(80)
    for (const key of 'abcd') expect(got.filter((value) => value.startsWith(key))).toEqual(series(key))
    expect(most).toBe(1)
  })

  it('does not lose a record that accept rejects', async () => {
    const got = []
    const { send } = await open(async ({ value }) => {
      if (got.push(String(value)) === 1) throw new Error('not now')
    })
    await send('a').catch(() => send('a'))
    await expect.poll(() => got).toEqual(['a', 'a'])
  })

  it('stops only when accept has finished, and delivers nothing more', async () => {
    const events = []
    const gate = new EventTarget()
    const { send, subscription } = await open(async () => {
      events.push('began')
      await once(gate, 'open')
      events.push('finished')
    })
    const sent = Promise.allSettled([send('a'), send('b')])
    await expect.poll(() => events).toEqual(['began'])
    const stopped = subscription.stop().then(() => events.push('stopped'))
    await new Promise(setImmediate)
    gate.dispatchEvent(new Event('open'))
    await Promise.all([stopped, sent])
    await subscription.close()
    expect(events).toEqual(['began', 'finished', 'stopped'])
    expect(subscription.ready()).toBe(false)
  })

  it('refuses to publish once closed', async () => {
    const { publisher, send } = await open(async () => {})
    await publisher.close()
    await expect(send('a')).rejects.toThrow()
  })
}

describe('the in-process bus', () => {
  contract(async () => {
    const { port1, port2 } = new MessageChannel()
    return { publisher: portPublisher(port1), subscribe: portSubscribe(port2) }
  })

  it('rejects a waiting publish when the other thread goes away', async () => {
    const { port1, port2 } = new MessageChannel()
    const published = portPublisher(port1).publish({ key: 'k', value: Buffer.from('a') })
    port2.close()
    await expect(published).rejects.toThrow('did not take')
  })
})

describeWith(['kafka'], 'the Kafka bus', () => {
  contract(async () => {
    const options = await freshKafka()
    return { publisher: kafkaPublisher(options, recordingLog()), subscribe: kafkaSubscribe(options, recordingLog()) }
  })
})
