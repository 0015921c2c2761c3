import { createRequire } from 'node:module'
import { gzipSync } from 'node:zlib'
import { expect, it } from 'vitest'
import { UNREADABLE_HEADER } from './batches.js'
import { registerCodecs } from './client.js'

const internal = (path: string) => createRequire(import.meta.url)(`kafkajs/src/protocol/${path}`)
const Decoder = internal('decoder.js')

/** A record batch as a broker hands it out. A broker refuses to store a damaged one, but its disk can damage one. */
function batch(codec: number, offset: number, count: number, compressed: Buffer) {
  const header = Buffer.alloc(61)
  header.writeBigInt64BE(BigInt(offset))
  header.writeInt32BE(49 + compressed.length, 8)
  header[16] = 2
  header.writeInt16BE(codec, 21)
  header.writeInt32BE(count - 1, 23)
  header.writeInt32BE(count, 57)
  return Buffer.concat([header, compressed])
}

function decode(...batches: Buffer[]) {
  registerCodecs()
  const fetched = Buffer.concat([Buffer.alloc(4), ...batches, Buffer.alloc(8192)])
  fetched.writeInt32BE(fetched.length - 8196)
  return internal('requests/fetch/v4/decodeMessages.js')(new Decoder(fetched))
}

it.each([
  ['gzip', 1],
  ['snappy', 2],
  ['lz4', 3],
  ['zstd', 4],
])('gives a stand-in for each record of a damaged %s batch', async (name, codec) => {
  const records = await decode(batch(codec, 7, 2, Buffer.from('not compressed at all')))
  expect(records.map(({ offset, headers }) => [offset, String(headers[UNREADABLE_HEADER])])).toEqual([
    ['7', `in a ${name} batch that is damaged`],
    ['8', `in a ${name} batch that is damaged`],
  ])
})

it('leaves for the next fetch the batches after the first 32 MiB', async () => {
  const record = gzipSync(internal('recordBatch/record/v0/index.js')({ value: Buffer.alloc(2 ** 24) }).buffer)
  const records = await decode(...[0, 1, 2, 3].map((offset) => batch(1, offset, 1, record)))
  expect(records.map(({ offset }) => offset)).toEqual(['0', '1'])
})
