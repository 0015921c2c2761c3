import { closeSync, fchmodSync, fstatSync, ftruncateSync, openSync, writeFileSync } from 'node:fs'
import { receiveMessageOnPort } from 'node:worker_threads'
import { gzipSync } from 'node:zlib'
import pLimit from 'p-limit'
import { createDirectory, type Directory } from '../apis/directory.js'
import type { Batch } from '../bus/wire/batch.js'
import { openRecord } from '../bus/wire/record.js'
import { judges } from '../judge/judge.js'
import { holdsToken } from '../mask/token.js'
import { runThread } from '../runtime/thread.js'
import { UsageError } from '../runtime/usage-error.js'
import { writePlainExchange } from './plain.js'
import type { Receipt, RecorderStart, ToRecorder } from './recorder.js'
import { sealRequest } from './sealed-request.js'

const DRAIN_MS = 5000

await runThread(async ({ file, fileBytes, keys, port }: RecorderStart) => {
  const descriptor = openPrivately(file)
  const judgeOf = judges(keys.mask)
  let size = fstatSync(descriptor).size
  /** An earlier process may have been killed in the middle of a line. */
  let lead = size > 0 ? '\n' : ''
  let isFull = false
  let directory: Directory | undefined
  let deadline = Number.POSITIVE_INFINITY
  const oneAtATime = pLimit(1)

  function linesOf({ exchanges, legacy }: Batch, apis: Directory): string {
    const lines = exchanges.map(({ api: name, exchange: { at, latencyMs = 0, request, response } }) => {
      const judge = judgeOf(apis.global, apis.named(name))
      const sent = judge.masker.request(request)
      const { kept, masked } = judge.keep((masker) => masker.observation(response, request.url))
      return writePlainExchange({
        at: new Date(at).toISOString(),
        latencyMs: Math.round(latencyMs * 100) / 100,
        legacy,
        masked,
        // Masking respells a query, and one with nothing to hide should be replayed as it was sent.
        request: holdsToken(sent.url) ? sent : { ...sent, url: request.url },
        sealed: sealRequest(keys, request, sent),
        response: kept,
      })
    })
    return lines.join('')
  }

  /** Each batch is a whole gzip member or whole lines, so the file can be read at any time. */
  function append(text: string): void {
    const bytes = /\.gz$/i.test(file) ? gzipSync(lead + text) : Buffer.from(lead + text)
    isFull = size + bytes.length > fileBytes
    if (isFull) return
    // The file may have been emptied by log rotation.
    size = fstatSync(descriptor).size
    try {
      writeFileSync(descriptor, bytes)
    } catch (error) {
      ftruncateSync(descriptor, size)
      throw error
    }
    size += bytes.length
    lead = ''
  }

  async function record(sealed: Uint8Array): Promise<Omit<Receipt, 'bytes'>> {
    if (Date.now() > deadline) return { exchanges: 0, dropped: 'the gateway is stopping' }
    try {
      const batch = await openRecord(keys, Buffer.from(sealed.buffer, sealed.byteOffset, sealed.length))
      const exchanges = batch.exchanges.length
      if (exchanges === 0) return { exchanges }
      if (!directory) return { exchanges, dropped: 'no settings yet' }
      if (!isFull) append(linesOf(batch, directory))
      return { exchanges, dropped: isFull ? 'the file is at its size limit' : undefined }
    } catch (error) {
      // A message might quote captured values.
      const { code, name } = error as NodeJS.ErrnoException
      return { exchanges: 0, dropped: code ?? name }
    }
  }

  function accept(message: ToRecorder): void {
    void oneAtATime(async () => {
      if ('snapshot' in message) directory = createDirectory(message.snapshot)
      else port.postMessage({ bytes: message.sealed.length, ...(await record(message.sealed)) } satisfies Receipt)
    })
  }

  port.on('message', accept)
  return {
    url: file,
    async close() {
      deadline = Date.now() + DRAIN_MS
      // The order to stop comes by another port, and may overtake batches.
      port.off('message', accept)
      for (let next = receiveMessageOnPort(port); next; next = receiveMessageOnPort(port)) accept(next.message)
      await oneAtATime(() => {})
      closeSync(descriptor)
    },
  }
})

function openPrivately(file: string): number {
  try {
    const descriptor = openSync(file, 'a', 0o600)
    if (fstatSync(descriptor).isFile()) fchmodSync(descriptor, 0o600)
    return descriptor
  } catch (error) {
    throw new UsageError(`Cannot record to ${file} (${(error as NodeJS.ErrnoException).code}). Check the path.`)
  }
}
