import { randomUUID } from 'node:crypto'
import { gzipSync } from 'node:zlib'

const SIZES = { '200 B': 200, '2 kB': 2000, '200 kB': 200_000, '5 MB': 5_000_000 }

export interface BodyKind {
  title: string
  /** Names its folder, and so its API. */
  key: string
  bytes: number
  format: 'json' | 'xml'
  gzip: boolean
  /** How many different bodies there are, so that compressing a batch is not made easy. */
  variants: number
}

export const KINDS: BodyKind[] = Object.entries(SIZES).flatMap(([size, bytes]) =>
  (['json', 'xml'] as const).flatMap((format) =>
    [false, true].map((gzip) => ({
      title: `${size} ${format.toUpperCase()}${gzip ? ', gzipped' : ''}`,
      key: `${format}-${bytes}${gzip ? '-gzip' : ''}`,
      bytes,
      format,
      gzip,
      variants: Math.ceil(Math.min(512, 2_000_000 / bytes)),
    })),
  ),
)
export const kindOf = (wanted: string) => KINDS.find(({ key }) => key === wanted) as BodyKind
export const USUAL = kindOf('json-2000')

export const RULES = [
  { at: '$.body.requestId', as: 'uuid' },
  { at: '$.body.asOf', as: 'timestamp' },
  { at: '$.body.account.requestId', as: 'uuid' },
  { at: '$.body.account.asOf', as: 'timestamp' },
]

/** An account's holdings. The id and the time differ at every call, and the rest depends only on the arguments. */
export function bodyOf({ bytes, format, gzip }: BodyKind, variant: number, fee = 1) {
  let seed = variant + 1
  const random = (below: number) => {
    seed = (seed * 48_271) % 2_147_483_647
    return seed % below
  }
  const holdings = Array.from(
    { length: Math.max(1, Math.round((bytes - 100) / (format === 'xml' ? 150 : 95))) },
    () => ({
      symbol: `S${random(100_000)}`,
      name: `Instrument ${random(2 ** 30).toString(36)}`,
      quantity: random(1000),
      price: random(10_000_000) / 100,
      settled: random(3) > 0,
    }),
  )
  const head = { requestId: randomUUID(), asOf: new Date(Date.now() - Math.random() * 1000).toISOString(), fee }
  const elements = (fields: object) =>
    Object.entries(fields)
      .map(([name, value]) => `<${name}>${value}</${name}>`)
      .join('')
  const text =
    format === 'xml'
      ? `<account>${elements(head)}${holdings.map((each) => `<holding>${elements(each)}</holding>`).join('')}</account>`
      : JSON.stringify({ ...head, holdings })
  return gzip ? gzipSync(text) : Buffer.from(text)
}
