import { once } from 'node:events'
import { type MessagePort, parentPort, Worker, workerData } from 'node:worker_threads'
import { UsageError } from './usage-error.js'

/** Something that runs on a thread, and can be reached at `url`. */
export interface Running {
  url: string
  close(): Promise<unknown>
}

/** Starts the module at `file`, which calls `runThread`. If the thread fails later, so does the process. */
export async function startThread(file: URL, data: unknown, transferList: MessagePort[] = []): Promise<Running> {
  const thread = new Worker(file, { workerData: data, transferList })
  const [url] = await once(thread, 'message').catch((error: Error) => {
    // An error loses its class on the way out of a thread.
    throw error.name === 'UsageError' ? new UsageError(error.message) : error
  })
  return {
    url,
    close() {
      thread.postMessage('stop')
      return once(thread, 'exit')
    },
  }
}

/** Call it in a module that `startThread` runs. The thread ends once what `start` gave is closed. */
export async function runThread<Data>(start: (data: Data) => Promise<Running>): Promise<void> {
  const running = await start(workerData)
  parentPort?.once('message', async () => {
    await running.close()
    process.exit()
  })
  parentPort?.postMessage(running.url)
}
