import type { MessagePort } from 'node:worker_threads'
import pLimit from 'p-limit'
import type { Publisher, Subscribe } from './bus.js'

interface Sent {
  id: number
  value: Uint8Array
}

interface Receipt {
  id: number
  accepted: boolean
}

/** Publishes to the `portSubscribe` at the other end of a MessageChannel. `close()` closes the channel. */
export function portPublisher(port: MessagePort): Publisher {
  const waiting = new Map<number, (accepted: boolean) => void>()
  let nextId = 0
  let open = true

  function refuseAll(): void {
    open = false
    for (const settle of waiting.values()) settle(false)
    waiting.clear()
  }

  port.once('close', refuseAll).on('message', ({ id, accepted }: Receipt) => {
    waiting.get(id)?.(accepted)
    waiting.delete(id)
  })

  return {
    async publish({ value }) {
      const accepted =
        open &&
        (await new Promise<boolean>((settle) => {
          const id = nextId++
          waiting.set(id, settle)
          // The caller keeps its bytes, and a view would be cloned with all of the memory behind it.
          const copy = new Uint8Array(value)
          port.postMessage({ id, value: copy } satisfies Sent, [copy.buffer])
        }))
      if (!accepted) throw new Error('The verifier did not take the record')
    },
    async close() {
      refuseAll()
      port.close()
    },
  }
}

/** Delivers what the `portPublisher` at the other end sends. `close()` closes the channel. */
export function portSubscribe(port: MessagePort): Subscribe {
  return (accept) => {
    const oneAtATime = pLimit(1)
    let stopped = false

    async function offer({ buffer }: Uint8Array): Promise<boolean> {
      if (stopped) return false
      await accept({ format: 'sealed', value: Buffer.from(buffer), acknowledge() {} })
      return true
    }

    function stop(): Promise<void> {
      stopped = true
      return oneAtATime(() => {})
    }

    port.on('message', ({ id, value }: Sent) => {
      void oneAtATime(async () => {
        port.postMessage({ id, accepted: await offer(value).catch(() => false) } satisfies Receipt)
      })
    })

    return {
      ready: () => !stopped,
      stop,
      async close() {
        await stop()
        port.close()
      },
    }
  }
}
