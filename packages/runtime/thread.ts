import { type MessagePort, parentPort, Worker, workerData } from 'node:worker_threads'
import { UsageError } from './usage-error.js'

/** Something that runs on a thread, and can be reached at `url`. */
export interface Running {
  url: string
  close(): Promise<unknown>
}

export interface Thread extends Running {
  /** Ends the thread without letting it close anything. */
  kill(): Promise<unknown>
}

export interface ThreadOptions {
  transferList?: MessagePort[]
  /** Hears why the thread ended, if it fails after it has started. Without it, the process fails too. */
  onFailure?(error: Error): void
}

type Message = { url: string } | { failure: string }

/** Starts the module at `file`, which calls `runThread`. */
export function startThread(file: URL, data: unknown, options: ThreadOptions = {}): Promise<Thread> {
  const thread = new Worker(file, { workerData: data, transferList: options.transferList })
  const exited = new Promise((resolve) => thread.once('exit', resolve))
  let started = false
  function close(): Promise<unknown> {
    thread.postMessage('stop')
    return exited
  }
  return new Promise((resolve, reject) => {
    function fail(error: Error): void {
      // An error loses its class on the way out of a thread.
      if (!started) reject(error.name === 'UsageError' ? new UsageError(error.message) : error)
      else if (options.onFailure) options.onFailure(error)
      else throw error
    }
    thread.on('error', fail).on('message', (message: Message) => {
      if ('failure' in message) return fail(new Error(message.failure))
      started = true
      resolve({ url: message.url, close, kill: () => thread.terminate() })
    })
  })
}

/** Call it in a module that `startThread` runs. The thread ends once what `start` gave is closed. */
export async function runThread<Data>(start: (data: Data) => Promise<Running>): Promise<void> {
  const running = await start(workerData)
  parentPort?.once('message', async () => {
    await running.close()
    process.exit()
  })
  parentPort?.postMessage({ url: running.url } satisfies Message)
}

/** Ends this thread as an uncaught error would, even under a caller that catches every error. */
export function failThread(cause: string): never {
  parentPort?.postMessage({ failure: cause } satisfies Message)
  process.exit(1)
}
