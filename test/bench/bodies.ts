import { randomUUID } from 'node:crypto'
import { gzipSync } from 'node:zlib'

const SIZES = { '200 B': 200, '2 kB': 2000, '200 kB': 200_000, '5 MB': 5_000_000 }

export interface BodyKind {
  title: string
  /** Names its folder, and so its API. */
  key: string
  bytes: number
  format: 'json' | 'xml' | 'html'
  gzip: boolean
  /** How many different bodies there are, so that compressing a batch is not made easy. */
  variants: number
}

export const KINDS: BodyKind[] = Object.entries(SIZES).flatMap(([size, bytes]) =>
  (['json', 'xml', 'html'] as const).flatMap((format) =>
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
    { length: Math.max(1, Math.round((bytes - 100) / (format === 'json' ? 95 : 150))) },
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
  // The form comes last, so that all of the page must be scanned to be sure that the token is one.
  const page = () =>
    `<!DOCTYPE html>\n<html><head><title>Account</title></head><body><h1>Fee ${fee}</h1>\n<table id="holdings">\n${holdings
      .map(
        ({ symbol, name, quantity, price }) =>
          `  <tr><td><a href="/holdings/${symbol}">${symbol}</a></td><td>${name}</td><td class="quantity">${quantity}</td><td class="price">${price}</td></tr>\n`,
      )
      .join(
        '',
      )}</table>\n<form method="post"><input type="hidden" name="_csrf" value="${head.requestId}"></form></body></html>`
  const text =
    format === 'html'
      ? page()
      : format === 'xml'
        ? `<account>${elements(head)}${holdings.map((each) => `<holding>${elements(each)}</holding>`).join('')}</account>`
        : JSON.stringify({ ...head, holdings })
  return gzip ? gzipSync(text) : Buffer.from(text)
}
