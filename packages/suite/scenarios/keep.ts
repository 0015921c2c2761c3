import { createHmac, hash } from 'node:crypto'
import type { Api, Directory } from '../../apis/directory.js'
import { contentOf } from '../../body/content.js'
import type { Value } from '../../body/value.js'
import { IGNORED_HEADERS } from '../../compare/headers.js'
import { compilePolicy, type ShapeClause } from '../../compare/policy.js'
import { BINARY_TYPES, shortName } from '../../compare/rows/values.js'
import { maskingOf } from '../../judge/judge.js'
import { createMasker, type Masker } from '../../mask/masker.js'
import { HASH_LETTERS, rehashed, tokensIn } from '../../mask/token.js'
import { stepText } from '../../model/paths/path.js'
import type { Rule } from '../../model/settings/rule.js'
import type { CapturedRequest, Observation } from '../../model/traffic/exchange.js'
import { type HeaderList, headerValue, withoutHeaders } from '../../model/traffic/headers.js'
import type { KeptRequest } from '../../model/verdicts/example.js'
import type { Row, RowChange, TableFacts } from '../../model/writes/row-change.js'
import type { KeptMessage, KeptStep } from './baseline.js'
import type { Call } from './stubs.js'

/** Stands for a system's own host and port, which are others in each run. */
export const OWN_HOST = 'system.invalid'
/** What an HTTP client adds on its own. */
const CLIENT_HEADERS = new Set([
  'host',
  'user-agent',
  'accept',
  'accept-encoding',
  'accept-language',
  'sec-fetch-mode',
  'expect',
  'te',
  'upgrade',
  'http2-settings',
])
const IGNORED = new Set(IGNORED_HEADERS)

/** All that one step did, with real values. */
export interface Seen {
  request?: CapturedRequest
  response?: Observation
  changes: RowChange[]
  tables: TableFacts[]
  calls: Call[]
}

export interface Keeper {
  step(api: Api, seen: Seen): Omit<KeptStep, 'step' | 'from' | 'ms'>
  request(api: Api, request: CapturedRequest): KeptRequest
  value(api: Api, value: Value, at: string): string
  text(text: string): string
}

/** Names what a rule asks of a value, wherever it applies. */
export function shapeOf({ at: _, ...shape }: Rule): string {
  return Object.values(shape).join(' ')
}

/** Masks what a run sees. `aliases` are texts that differ between machines or runs, each with the name to keep instead. */
export function createKeeper({ global }: Directory, key: Buffer, aliases: [text: string, name: string][]): Keeper {
  const real = new Map<string, string | Buffer>()
  const note = (token: string, value: string | Buffer): void => void real.set(token, value)
  const binary = createMasker({ add: ['$.rows'], exempt: [] }, key, note)
  const tools = new Map<Api, { masker: Masker; shapes: ShapeClause[] }>()
  const aliased = (text: string, encoding: BufferEncoding = 'utf8'): string =>
    aliases.reduce((result, [from, name]) => result.replaceAll(Buffer.from(from).toString(encoding), () => name), text)

  function toolsOf(api: Api): NonNullable<ReturnType<typeof tools.get>> {
    const made = tools.get(api) ?? {
      masker: createMasker(maskingOf(global, api), key, note),
      // How far apart two times are cannot be told once they are masked.
      shapes: compilePolicy({
        rules: [...global.rules, ...api.settings.rules].map((rule) => ({ ...rule, at: '$' })),
        waivers: [],
      }).here.flatMap((clause) => (clause.is === 'shape' && !('within' in clause.rule) ? clause : [])),
    }
    tools.set(api, made)
    return made
  }

  function plain<M extends { headers: HeaderList; body: Buffer }>(sent: M, drop: (name: string) => boolean): M {
    const { bytes, intact } = contentOf(sent)
    const headers = withoutHeaders(sent.headers, (name) => (name === 'content-encoding' ? intact : drop(name)))
    return {
      ...sent,
      headers: headers.map((text) => aliased(text, 'latin1')),
      body: Buffer.from(aliased(bytes.toString('latin1'), 'latin1'), 'latin1'),
    }
  }

  function keptRequest(api: Api, request: CapturedRequest): KeptRequest {
    const sent = plain(request, (name) => IGNORED.has(name) || CLIENT_HEADERS.has(name))
    return toolsOf(api).masker.request({ ...sent, url: aliased(sent.url) })
  }

  function keptResponse(api: Api, response: Observation, method: string | undefined): KeptStep['response'] {
    const counts = (name: string): boolean =>
      (name === 'date' && headerValue(response.headers, 'expires') !== undefined) ||
      (name === 'content-length' &&
        method === 'HEAD' &&
        headerValue(response.headers, 'content-encoding') === undefined)
    const kept = toolsOf(api).masker.observation(plain(response, (name) => IGNORED.has(name) && !counts(name)))
    return { status: kept.status, ...inLines(kept) }
  }

  function keptChange(masker: Masker, { key: id, before, after }: RowChange, table: TableFacts): RowChange {
    const mask = (row: Row, wanted: (name: string) => boolean): Row =>
      Object.fromEntries(
        table.columns
          .filter(({ name }) => wanted(name))
          .map(({ name, type }) => {
            const text = row[name] ?? null
            const at = `$.rows${stepText(shortName(table.name))}[0]${stepText(name)}`
            return [
              name,
              text === null ? null : JSON.parse((BINARY_TYPES.test(type) ? binary : masker).value(aliased(text), at)),
            ]
          }),
      )
    const matters = (name: string): boolean =>
      before && after ? before[name] !== after[name] : !before || table.key.length === 0
    return {
      table: table.name,
      key: mask(id, (name) => table.key.includes(name)),
      before: before && mask(before, matters),
      after: after && mask(after, matters),
    }
  }

  return {
    step(api, { request, response, changes, tables, calls }) {
      const { masker, shapes } = toolsOf(api)
      real.clear()
      const kept: ReturnType<Keeper['step']> = { response: response && keptResponse(api, response, request?.method) }
      if (changes.length > 0)
        kept.rows = changes.map((change) =>
          keptChange(masker, change, tables.find(({ name }) => name === change.table) as TableFacts),
        )
      if (calls.length > 0) {
        kept.calls = calls.map((call) => {
          const sent = keptRequest(api, call)
          return { stub: masker.text(call.stub), method: sent.method, url: sent.url, ...inLines(sent) }
        })
      }
      for (const [token, value] of real) {
        const fitting = shapes.filter(({ fits }) => fits(value))
        if (fitting.length === 0) continue
        kept.fitted ??= {}
        kept.fitted[token] = [...new Set(fitting.map(({ rule }) => shapeOf(rule)))]
        const gist = fitting.find((shape) => shape.gist)?.gist?.(value)
        if (gist === undefined) continue
        kept.gists ??= {}
        kept.gists[token] = createHmac('sha256', key).update(`gist ${gist}`).digest('hex').slice(0, 16)
      }
      // A token that masking did not make was sent as such, as when a candidate serves the baseline back.
      const made = new Set(tokensIn([...real.keys()].join()).map((token) => token.hash))
      return JSON.parse(rehashed(JSON.stringify(kept), (letters) => (made.has(letters) ? letters : scrambled(letters))))
    },
    request: keptRequest,
    value: (api, value, at) => aliased(toolsOf(api).masker.value(value, at)),
    text: (text) => binary.text(aliased(text)),
  }
}

function scrambled(letters: string): string {
  return String.fromCharCode(
    ...hash('sha256', letters, 'buffer')
      .subarray(0, HASH_LETTERS)
      .map((byte) => 0x61 + (byte % 26)),
  )
}

function inLines({ headers, body }: { headers: string[]; body: string }): KeptMessage {
  const lines = headers.flatMap((name, i) => (i % 2 ? [] : `${name.toLowerCase()}: ${headers[i + 1]}`))
  return { headers: lines.length > 0 ? lines : undefined, body: body || undefined }
}
