import { contentOf } from '../../body/content.js'
import { type Fields, newFields, type Value } from '../../body/value.js'
import { differingHeaders, headerMap, VALIDATORS } from '../../compare/headers.js'
import { observationOf } from '../../judge/masked.js'
import type { CapturedRequest } from '../../model/traffic/exchange.js'
import type { KeptObservation } from '../../model/verdicts/example.js'
import type { KeptMessage, KeptStep } from './baseline.js'
import { OWN_HOST } from './step-masker.js'

export const NO_REQUEST: CapturedRequest = { method: '', url: '', headers: [], body: Buffer.alloc(0) }
export const OWN_HOSTS = { legacyHosts: [OWN_HOST], candidateHosts: [OWN_HOST] }

/** A step's message, whose headers are lines, as the judge takes it. */
export function observationIn({
  status = 0,
  headers = [],
  body = '',
}: KeptMessage & { status?: number } = {}): KeptObservation {
  return { status, headers: headers.flatMap((line) => /^(.*?): (.*)$/s.exec(line)?.slice(1) ?? [line, '']), body }
}

/** The meaning of a message's headers, and its body's structure or else its text. */
export function messageValue(message: KeptMessage, at: number): { headers: Value; body: Value } {
  const observation = observationOf(observationIn(message))
  const [headers] = differingHeaders(headerMap(observation.headers), new Map(), new Set(['date', ...VALIDATORS]), {
    ...OWN_HOSTS,
    request: NO_REQUEST,
    at,
  })
  const structure = contentOf(observation).structure()
  return { headers, body: structure === undefined ? (message.body ?? '') : structure }
}

/** A step's outbound calls as `$.calls` has them: a list for each stub. */
export function callsValue({ calls = [] }: KeptStep): Record<string, Value[]> {
  const byStub: Record<string, Value[]> = Object.create(null)
  for (const { stub, method, url, ...message } of calls) {
    const [, path = '', search = ''] = /^([^?]*)\??(.*)$/s.exec(url) ?? []
    const query: Fields = search
      ? (messageValue({ headers: ['content-type: application/x-www-form-urlencoded'], body: search }, 0).body as Fields)
      : newFields()
    byStub[stub] ??= []
    byStub[stub].push({ method, path, query, ...messageValue(message, 0) })
  }
  return byStub
}
