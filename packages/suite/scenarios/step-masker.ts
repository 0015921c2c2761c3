import type { Api, Directory } from '../../apis/directory.js'
import { contentOf } from '../../body/content.js'
import { parseJson } from '../../body/formats/json.js'
import { isFields, type Value } from '../../body/value.js'
import { IGNORED_HEADERS, VALIDATORS } from '../../compare/headers.js'
import { BINARY_TYPES, shortName } from '../../compare/rows/values.js'
import { judges } from '../../judge/judge.js'
import { contrasted } from '../../mask/difference.js'
import { createMasker, type Masker } from '../../mask/masker.js'
import { stepText } from '../../model/paths/path.js'
import type { CapturedRequest, Observation } from '../../model/traffic/exchange.js'
import { type HeaderList, headerValue, withoutHeaders } from '../../model/traffic/headers.js'
import type { Difference } from '../../model/verdicts/difference.js'
import type { KeptRequest } from '../../model/verdicts/example.js'
import type { Row, RowChange, TableFacts } from '../../model/writes/row-change.js'
import type { KeptMessage, KeptStep } from './baseline.js'
import type { Call } from './stubs.js'
import { valueAt } from './variables.js'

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

type Effects = Omit<KeptStep, 'step' | 'from' | 'ms'>

export interface StepMasker {
  step(api: Api, seen: Seen): Effects
  request(api: Api, request: CapturedRequest): KeptRequest
  /** An expectation that `result` does not meet. */
  unmet(api: Api, difference: Difference, result: Value, request?: CapturedRequest): Difference
  text(text: string): string
}

/** Masks what a run sees. `aliases` are texts that differ between machines or runs, each with the name to keep instead. */
export function createStepMasker(
  { global }: Directory,
  { key, edition }: { key: Buffer; edition: number },
  aliases: [text: string, name: string][],
): StepMasker {
  const judgeOf = judges(key)
  const byLook = createMasker({ add: [], exempt: [] }, key)
  const aliased = (text: string, encoding: BufferEncoding = 'utf8'): string =>
    aliases.reduce((result, [from, name]) => result.replaceAll(Buffer.from(from).toString(encoding), () => name), text)

  function plain<M extends { headers: HeaderList; body: Buffer }>(sent: M, drop: (name: string) => boolean): M {
    const { bytes, intact } = contentOf(sent)
    const headers = withoutHeaders(sent.headers, (name) => (name === 'content-encoding' ? intact : drop(name)))
    return {
      ...sent,
      headers: headers.map((text) => aliased(text, 'latin1')),
      body: Buffer.from(aliased(bytes.toString('latin1'), 'latin1'), 'latin1'),
    }
  }

  function keptRequest(masker: Masker, request: CapturedRequest): KeptRequest {
    const sent = plain(request, (name) => IGNORED.has(name) || CLIENT_HEADERS.has(name))
    return masker.request({ ...sent, url: aliased(sent.url) })
  }

  function keptResponse(masker: Masker, response: Observation, request?: CapturedRequest): KeptStep['response'] {
    const counts = (name: string): boolean =>
      (name === 'date' && headerValue(response.headers, 'expires') !== undefined) ||
      (name === 'content-length' &&
        request?.method === 'HEAD' &&
        headerValue(response.headers, 'content-encoding') === undefined)
    // Only that a validator is there is compared, and its value would change a baseline each time it is recorded.
    const headers = response.headers.map((text, i, all) =>
      text && i % 2 && VALIDATORS.includes((all[i - 1] as string).toLowerCase()) ? 'any' : text,
    )
    const kept = masker.observation(
      plain({ ...response, headers }, (name) => IGNORED.has(name) && !counts(name)),
      request?.url,
    )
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
            if (text === null) return [name, null]
            if (BINARY_TYPES.test(type)) return [name, masker.token('masked', text)]
            return [name, JSON.parse(masker.value(aliased(text), at, { siblings: after ?? before }))]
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

  function keptEffects(masker: Masker, { request, response, changes, tables, calls }: Seen): Effects {
    const kept: Effects = { response: response && keptResponse(masker, response, request) }
    if (changes.length > 0) {
      kept.rows = changes.map((change) =>
        keptChange(masker, change, tables.find(({ name }) => name === change.table) as TableFacts),
      )
    }
    if (calls.length > 0) {
      kept.calls = calls.map((call) => {
        const sent = keptRequest(masker, call)
        return { stub: masker.text(call.stub), method: sent.method, url: sent.url, ...inLines(sent) }
      })
    }
    return kept
  }

  return {
    step(api, seen) {
      const { kept, masked } = judgeOf(global, api).keep((masker) => keptEffects(masker, seen), { edition })
      return { ...kept, fitted: masked.fitted, gists: masked.gists, traits: masked.traits, outlines: masked.outlines }
    },
    request: (api, request) => judgeOf(global, api).keep((masker) => keptRequest(masker, request), { edition }).kept,
    unmet(api, difference, result, request) {
      const { masker } = judgeOf(global, api)
      const { kind, at, place, legacy, candidate } = difference
      const holder = valueAt(result, at.replace(/\.[^.[\]]+$|\['[^']*'\]$/, ''))
      const around = { url: request?.url, siblings: isFields(holder) ? holder : undefined }
      const masked = (json?: string): string | undefined =>
        json && aliased(masker.value(parseJson(json) ?? null, at, around))
      const values = contrasted(difference, masked(legacy), masked(candidate), masker.token)
      return { kind, at: byLook.text(aliased(at)), place: byLook.text(aliased(place)), ...values }
    },
    text: (text) => byLook.text(aliased(text)),
  }
}

function inLines({ headers, body }: { headers: string[]; body: string }): KeptMessage {
  const lines = headers.flatMap((name, i) => (i % 2 ? [] : `${name.toLowerCase()}: ${headers[i + 1]}`))
  return { headers: lines.length > 0 ? lines : undefined, body: body || undefined }
}
