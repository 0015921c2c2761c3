import { MessageChannel, type MessagePort } from 'node:worker_threads'
import type { Publisher } from '../bus/bus.js'
import type { Coordination } from '../coordination/coordination.js'
import { SETTINGS_TOPIC, type Snapshot } from '../model/settings/snapshot.js'
import type { Log } from '../runtime/log.js'
import { rateLimiter } from '../runtime/rate.js'
import { startThread } from '../runtime/thread.js'
import type { Keys } from '../secret/keys.js'

const DEFAULT_RECORDING_BYTES = 2 ** 30
const DEFAULT_QUEUE_BYTES = 16 * 2 ** 20

export interface RecorderOptions {
  /** Appended to, and gzipped if its name ends in `.gz`. */
  file: string
  keys: Keys
  /** Carries the settings that say what is masked. */
  coordination: Coordination
  log: Log
  /** The file grows no larger. */
  fileBytes?: number
  /** The most that waits to be masked, as sealed. */
  queueBytes?: number
}

export interface Recorder extends Publisher {
  stats(): { recordedExchanges: number; droppedBatches: number }
}

export interface RecorderStart extends Pick<RecorderOptions, 'file' | 'keys'> {
  fileBytes: number
  port: MessagePort
}
export type ToRecorder = { snapshot: Snapshot } | { sealed: Uint8Array }
/** The answer to one batch. `dropped` says why it is not in the file. */
export interface Receipt {
  bytes: number
  exchanges: number
  dropped?: string
}

/**
 * Wraps a publisher so that what goes through it is also masked and appended to a file, as JSON Lines. A thread of
 * its own does that work, and a batch that it has no room for is dropped rather than waited for.
 */
export async function recordTo(publisher: Publisher, options: RecorderOptions): Promise<Recorder> {
  const { file, keys, log, fileBytes = DEFAULT_RECORDING_BYTES, queueBytes = DEFAULT_QUEUE_BYTES } = options
  const { port1: port, port2 } = new MessageChannel()
  const start: RecorderStart = { file, keys, fileBytes, port: port2 }
  const stats = { recordedExchanges: 0, droppedBatches: 0 }
  const mayLog = rateLimiter()
  /** The keys of records that the bus does not have yet, and that will come again. */
  const unsent = new Set<string>()
  let queued = 0
  let drained: (() => void) | undefined
  let failure: string | undefined
  const thread = await startThread(new URL('recorder-thread.js', import.meta.url), start, {
    transferList: [port2],
    onFailure(error) {
      // A message might quote captured values.
      failure = `the recorder has failed (${(error as NodeJS.ErrnoException).code ?? error.name})`
      drained?.()
    },
  })

  function drop(cause: string): void {
    stats.droppedBatches++
    if (mayLog(Date.now(), 1 / 60)) log.warn({ cause, ...stats }, 'Traffic is being left out of the recording')
  }

  options.coordination.watch<Snapshot>(SETTINGS_TOPIC, (snapshot) =>
    port.postMessage({ snapshot } satisfies ToRecorder),
  )
  port.on('message', ({ bytes, exchanges, dropped }: Receipt) => {
    queued -= bytes
    if (dropped) drop(dropped)
    else stats.recordedExchanges += exchanges
    if (queued === 0) drained?.()
  })

  return {
    stats: () => ({ ...stats }),
    async publish(record) {
      if (!unsent.has(record.key)) {
        unsent.add(record.key)
        if (failure || queued >= queueBytes) drop(failure ?? 'masking cannot keep up')
        else {
          queued += record.value.length
          port.postMessage({ sealed: record.value } satisfies ToRecorder)
        }
      }
      await publisher.publish(record)
      unsent.delete(record.key)
    },
    async close() {
      await publisher.close()
      const stopped = thread.close()
      if (queued > 0 && !failure) {
        await new Promise<void>((resolve) => {
          drained = resolve
        })
      }
      await stopped
      port.close()
      log.info({ file, ...stats }, 'The recording is closed')
    },
  }
}
