/** An exchange, to be written as each tool would write it. */
export interface Sample {
  url: string
  method?: string
  host?: string
  sent?: [string, string][]
  requestBody?: string
  status?: number
  headers?: [string, string][]
  body: string | Buffer
}

export const FORMATS = ['har', 'gor', 'jsonl'] as const
export type Format = (typeof FORMATS)[number]
export const SEPARATOR = '\n🐵🙈🙉\n'
const AT = '2026-03-01T09:00:00.000Z'

function filled(sample: Sample) {
  const headers = [['Content-Type', 'application/json']]
  return { method: 'GET', host: 'ledger.example', sent: [], requestBody: '', status: 200, headers, ...sample }
}

export function harEntry(sample: Sample) {
  const { url, method, host, sent, requestBody, status, headers, body } = filled(sample)
  const named = (pairs: string[][]) => pairs.map(([name, value]) => ({ name, value }))
  const text = typeof body === 'string' ? { text: body } : { text: body.toString('base64'), encoding: 'base64' }
  const postData = requestBody ? { mimeType: 'application/json', text: requestBody } : undefined
  const common = { httpVersion: 'HTTP/1.1', cookies: [], headersSize: -1, bodySize: -1 }
  return {
    startedDateTime: AT,
    time: 12,
    request: { method, url: `https://${host}${url}`, headers: named(sent), queryString: [], postData, ...common },
    response: { status, headers: named(headers), content: { size: Buffer.byteLength(body), ...text }, ...common },
    cache: {},
    timings: { send: 0, wait: 11, receive: 1 },
  }
}

function gorRecords(sample: Sample, n: number) {
  const { url, method, host, sent, requestBody, status, headers, body } = filled(sample)
  const record = (type: number, first: string, pairs: string[][], content: string | Buffer) => {
    const lines = [first, ...pairs.map((pair) => pair.join(': ')), `Content-Length: ${Buffer.byteLength(content)}`]
    const head = `${type} ${n.toString(16).padStart(24, '0')} ${Date.parse(AT)}000000 0\n${lines.join('\r\n')}\r\n\r\n`
    return [head, content, SEPARATOR].map((part) => Buffer.from(part))
  }
  return Buffer.concat([
    ...record(1, `${method} ${url} HTTP/1.1`, [['Host', host], ...sent], requestBody),
    ...record(2, `HTTP/1.1 ${status} OK`, headers, body),
  ])
}

function plainLine(sample: Sample) {
  const { url, method, host, sent, requestBody, status, headers, body } = filled(sample)
  const content = typeof body === 'string' ? { body } : { bodyBase64: body.toString('base64') }
  const request = { method, url, headers: [['Host', host], ...sent], body: requestBody }
  return `${JSON.stringify({ at: AT, request, response: { status, headers, ...content } })}\n`
}

/** The pieces of a file, so that a large one need not fit in memory. */
export function* piecesOf(format: Format, samples: Iterable<Sample>) {
  if (format === 'har') yield Buffer.from('{"log":{"version":"1.2","pages":[{"id":"p"}],"entries":[')
  let n = 0
  for (const sample of samples) {
    if (format === 'har') yield Buffer.from(`${n ? ',' : ''}\n${JSON.stringify(harEntry(sample), null, 2)}`)
    else yield format === 'gor' ? gorRecords(sample, n) : Buffer.from(plainLine(sample))
    n++
  }
  if (format === 'har') yield Buffer.from(']}}\n')
}

export function fileOf(format: Format, samples: Sample[]) {
  return Buffer.concat([...piecesOf(format, samples)])
}
