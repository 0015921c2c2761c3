import { open, readFile, realpath, stat } from 'node:fs/promises'
import { dirname, posix, resolve } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { crc32 } from 'node:zlib'
import { type Entry, openPromise } from 'yauzl'
import { isWithin } from '../runtime/paths.js'
import { UnreadableError } from '../runtime/unreadable.js'
import { UsageError } from '../runtime/usage-error.js'
import { MAX_RECORD_BYTES, TOO_LARGE } from './recorded.js'

export const CHUNK_BYTES = 128 * 1024
const ZIP_SIGNATURE = 'PK\x03\x04'

/** Where a recording's bytes come from: a file, a pipe or a zip archive. */
export interface Source {
  name: string
  /** 0 for a pipe. */
  size: number
  chunks: AsyncIterable<Buffer>
  /** A file that the recording names, or undefined if it is not there. Throws `UnreadableError` if it is unusable. */
  attachment(name: string): Promise<Buffer | undefined>
  close(): void
}

export async function openSource(path: string): Promise<Source> {
  const handle = await open(path)
  const stats = await handle.stat()
  const start = stats.isFile() ? (await handle.read(Buffer.alloc(4), 0, 4, 0)).buffer : undefined
  if (start?.toString('latin1') === ZIP_SIGNATURE) {
    await handle.close()
    return openZip(path).catch((error) => {
      throw error instanceof UsageError ? error : new UsageError(`Cannot read ${path} as a zip file: ${error.message}`)
    })
  }
  const chunks = handle.createReadStream({ highWaterMark: CHUNK_BYTES })
  return {
    name: path,
    size: stats.size,
    chunks,
    attachment: async (name) => (stats.isFile() ? fileBeside(path, name) : undefined),
    close: () => chunks.destroy(),
  }
}

/** What a recording names is sent to the candidate, so it must not lead out of the recording's folder. */
async function fileBeside(recording: string, name: string): Promise<Buffer | undefined> {
  const folder = await realpath(dirname(recording))
  const path = await realpath(resolve(folder, name)).catch(() => undefined)
  if (path === undefined) return undefined
  const stats = await stat(path)
  if (!isWithin(path, folder) || !stats.isFile())
    throw new UnreadableError("an attached body is not a file in the HAR's folder")
  if (stats.size > MAX_RECORD_BYTES) throw new UnreadableError(TOO_LARGE)
  return readFile(path).catch(({ code }) => {
    throw new UnreadableError(`an attached body cannot be read (${code})`)
  })
}

/** Opens the one HAR file of an archive, or else its only file. */
async function openZip(path: string): Promise<Source> {
  const zip = await openPromise(path, { autoClose: false })
  const entries = new Map<string, Entry>()
  for await (const entry of zip.eachEntry()) {
    if (!/^__MACOSX\/|\/$/.test(entry.fileName)) entries.set(entry.fileName, entry)
  }
  const [main, other] = [...entries.values()].filter(({ fileName }) => entries.size === 1 || /\.har$/i.test(fileName))
  if (!main || other) {
    zip.close()
    throw new UsageError(`${path} holds ${main ? 'several' : 'no'} .har files. Unzip it, and name the one to replay.`)
  }

  async function* chunksOf(entry: Entry): AsyncGenerator<Buffer> {
    let checksum = 0
    try {
      for await (const chunk of await zip.openReadStreamPromise(entry)) {
        checksum = crc32(chunk, checksum)
        yield chunk
      }
    } catch {
      checksum = -1
    }
    if (checksum !== entry.crc32) throw new UnreadableError('the zip file is damaged or encrypted')
  }

  return {
    name: main.fileName,
    size: main.uncompressedSize,
    chunks: chunksOf(main),
    async attachment(name) {
      const entry = entries.get(posix.join(posix.dirname(main.fileName), name))
      if (entry && entry.uncompressedSize > MAX_RECORD_BYTES) throw new UnreadableError(TOO_LARGE)
      return entry && buffer(chunksOf(entry))
    },
    close: () => zip.close(),
  }
}
