import { BroadcastChannel } from 'node:worker_threads'
import { Cron } from 'croner'
import { entryOf } from '../../runtime/maps.js'
import type { Coordination, Versioned } from '../coordination.js'
import { type LocalQueue, localQueue } from './queue.js'

type Message =
  | { kind: 'hello' }
  // As JSON, so that a value arrives just as it would through Redis.
  | { kind: 'value'; topic: string; version: number; json: string }
  | { kind: 'present'; group: string; member: string; until: number }

const queues = new Map<string, LocalQueue>()

/**
 * Coordination within one process. Instances with the same `name` share broadcasts and presence across threads, for
 * as long as one of them is open, and jobs within a thread.
 */
export function localCoordination(name: string): Coordination {
  const channel = new BroadcastChannel(`understudy ${name}`)
  const values = new Map<string, Message & { kind: 'value' }>()
  const members = new Map<string, Message & { kind: 'present' }>()
  const watchers = new Set<{ topic: string; version: number; listener(value: Versioned): void }>()
  const stopWorkers: (() => Promise<void>)[] = []
  const schedules = new Map<string, Cron[]>()
  let open = true

  function receive(message: Message): void {
    if (message.kind === 'hello') {
      for (const known of [...values.values(), ...members.values()]) channel.postMessage(known)
    } else if (message.kind === 'present') {
      const key = JSON.stringify([message.group, message.member])
      if (message.until > (members.get(key)?.until ?? 0)) members.set(key, message)
    } else if (message.version >= (values.get(message.topic)?.version ?? message.version)) {
      values.set(message.topic, message)
      queueMicrotask(tellWatchers)
    }
  }

  function tellWatchers(): void {
    for (const watcher of watchers) {
      const value = values.get(watcher.topic)
      if (!value || value.version <= watcher.version) continue
      watcher.version = value.version
      watcher.listener(JSON.parse(value.json))
    }
  }

  function send(message: Message): void {
    channel.postMessage(message)
    receive(message)
  }

  const queueOf = (queue: string): LocalQueue => entryOf(queues, JSON.stringify([name, queue]), () => localQueue(queue))

  channel.onmessage = (event) => receive((event as { data: Message }).data)
  // Those already here answer with all that they know.
  send({ kind: 'hello' })

  return {
    async broadcast(topic, value) {
      send({ kind: 'value', topic, version: value.version, json: JSON.stringify(value) })
    },
    watch(topic, listener) {
      watchers.add({ topic, version: Number.NEGATIVE_INFINITY, listener })
      queueMicrotask(tellWatchers)
    },
    async present(group, member, ttlMs) {
      const now = Date.now()
      send({ kind: 'present', group, member, until: now + ttlMs })
      for (const [key, { until }] of members) if (until <= now) members.delete(key)
      return [...members.values()].filter((each) => each.group === group).length
    },
    enqueue: async (queue, payload, delayMs) => queueOf(queue).add(payload, delayMs),
    work: (queue, { perSecond }, run) => void stopWorkers.push(queueOf(queue).work(perSecond, run)),
    async schedule(queue, times, run) {
      for (const timer of schedules.get(queue) ?? []) timer.stop()
      schedules.set(
        queue,
        times.map(({ cron, zone }) => new Cron(cron, { timezone: zone, unref: true, catch: true }, run)),
      )
    },
    ready: () => open,
    async close() {
      open = false
      watchers.clear()
      for (const timer of [...schedules.values()].flat()) timer.stop()
      await Promise.all(stopWorkers.map((stop) => stop()))
      channel.close()
    },
  }
}
