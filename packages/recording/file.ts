import { pipeline, Readable } from 'node:stream'
import { createGunzip } from 'node:zlib'
import { UnreadableError } from '../runtime/unreadable.js'
import { UsageError } from '../runtime/usage-error.js'
import { GOR_HEADER, GOR_SEPARATOR, gorReader } from './gor.js'
import { harReader } from './har.js'
import { linesReader } from './plain.js'
import { attempt, isBlank, type Recorded } from './recorded.js'
import { CHUNK_BYTES, openSource, type Source } from './source.js'

const HEAD_BYTES = 4096
const BYTE_ORDER_MARK = Buffer.from('\ufeff')
const READERS = { har: harReader, gor: gorReader, jsonl: linesReader }
export type Format = keyof typeof READERS

export interface TrafficFile {
  format: Format
  /** The records, a few at a time. The file is read no faster than they are taken. */
  records: AsyncGenerator<Recorded[]>
  /** The share of the file that has been read, from 0 to 1; undefined for a pipe. */
  progress(): number | undefined
}

/** Opens HAR, GoReplay or JSON Lines, plain, gzipped or zipped. The content tells which, and failing that the name. */
export async function openTraffic(path: string): Promise<TrafficFile> {
  let source: Source | undefined
  let bytesRead = 0
  async function* counted({ chunks }: Source): AsyncGenerator<Buffer> {
    for await (const chunk of chunks) {
      bytesRead += chunk.length
      yield chunk
    }
  }
  try {
    source = await openSource(path)
    const { size } = source
    let content = await peek(counted(source))
    if (content.head[0] === 0x1f && content.head[1] === 0x8b) {
      const gunzip = createGunzip({ chunkSize: CHUNK_BYTES })
      // An error reaches whoever reads from `gunzip`.
      content = await peek(pipeline(Readable.from(content.chunks, { objectMode: false }), gunzip, () => {}))
    }
    const format = formatOf(source.name, content.head)
    return {
      format,
      records: withAttachments(recordsOf(content.chunks, format), source),
      progress: () => (size > 0 ? Math.min(1, bytesRead / size) : undefined),
    }
  } catch (error) {
    source?.close()
    if (error instanceof UnreadableError) throw new UsageError(`Cannot read ${path}: ${error.message}.`)
    const { code } = error as NodeJS.ErrnoException
    if (!code) throw error
    throw new UsageError(
      `Cannot read ${path} (${code}). ${code.startsWith('Z_') ? 'Its gzip is damaged.' : 'Check the path.'}`,
    )
  }
}

/** The first bytes of a stream, and then all of it. Neither has a byte order mark. */
async function peek(stream: AsyncIterable<Buffer>): Promise<{ head: Buffer; chunks: AsyncIterable<Buffer> }> {
  const rest = stream[Symbol.asyncIterator]()
  let head = Buffer.alloc(0)
  while (head.length < HEAD_BYTES) {
    const { done, value } = await rest.next()
    if (done) break
    head = Buffer.concat([head, value])
  }
  if (head.subarray(0, 3).equals(BYTE_ORDER_MARK)) head = head.subarray(3)
  async function* chunks(): AsyncGenerator<Buffer> {
    yield head
    yield* { [Symbol.asyncIterator]: () => rest }
  }
  return { head, chunks: chunks() }
}

function formatOf(path: string, head: Buffer): Format {
  const text = head.toString('latin1', 0, HEAD_BYTES)
  if (isBlank(head) && head.length < HEAD_BYTES) throw new UsageError(`${path} is empty.`)
  if (/^(?:\xff\xfe|\xfe\xff|.\0.\0|\0.\0.)/s.test(text)) {
    throw new UsageError(`${path} is not UTF-8 text, and may be UTF-16. Save it as UTF-8.`)
  }
  if (GOR_HEADER.test(text)) return 'gor'
  if (/^\s*\{\s*"log"\s*:/.test(text)) return 'har'
  if (/\.har(?:\.gz)?$/i.test(path) && text.includes('"log"')) return 'har'
  if (/^\s*\{\s*\n/.test(text) || /^\s*\[/.test(text)) {
    throw new UsageError(`${path} is JSON, but neither HAR, which starts with "log", nor one exchange on each line.`)
  }
  if (/^\s*\{/.test(text) || /\.(?:jsonl|ndjson)(?:\.gz)?$/i.test(path)) return 'jsonl'
  if (head.includes(GOR_SEPARATOR)) return 'gor'
  throw new UsageError(`${path} is not HAR, a GoReplay capture or JSON Lines, plain, gzipped or zipped.`)
}

async function* recordsOf(chunks: AsyncIterable<Buffer>, format: Format): AsyncGenerator<Recorded[]> {
  const found: Recorded[] = []
  const reader = READERS[format]((recorded) => found.push(recorded))
  let offset = 0
  try {
    for await (const chunk of chunks) {
      reader.push(chunk)
      offset += chunk.length
      if (found.length) yield found.splice(0)
    }
  } catch (error) {
    found.push({ position: `byte ${offset}`, broken: damageOf(error), endsFile: true })
  }
  reader.end()
  yield found
}

function damageOf(error: unknown): string {
  if (error instanceof UnreadableError) return error.message
  const { code } = error as NodeJS.ErrnoException
  if (!code) throw error
  return code.startsWith('Z_') ? 'the gzip is cut short or damaged' : `the file cannot be read on (${code})`
}

/** Completes the records whose bodies are files of their own, one at a time, since each may be large. */
async function* withAttachments(batches: AsyncIterable<Recorded[]>, source: Source): AsyncGenerator<Recorded[]> {
  try {
    for await (const batch of batches) {
      if (!batch.some((recorded) => 'attached' in recorded)) yield batch
      else for (const recorded of batch) yield [await completed(recorded, source)]
    }
  } finally {
    source.close()
  }
}

async function completed(recorded: Recorded, source: Source): Promise<Recorded> {
  const { position } = recorded
  const attached = 'attached' in recorded && recorded.attached
  if (!attached) return recorded
  const files = new Map<string, Buffer>()
  try {
    for (const name of attached.names) {
      const content = await source.attachment(name)
      if (content) files.set(name, content)
    }
  } catch (error) {
    return { position, broken: damageOf(error) }
  }
  return attempt(position, () => attached.read(files))
}
