import { contentOf, structureOf } from '../../body/content.js'
import { type Fields, newFields, type Value } from '../../body/value.js'
import { differingHeaders, headerMap } from '../../compare/headers.js'
import { observationOf } from '../../mask/masker.js'
import type { CapturedRequest, Observation } from '../../model/traffic/exchange.js'
import type { KeptMessage, KeptStep } from './baseline.js'
import { OWN_HOST } from './keep.js'

export const NO_REQUEST: CapturedRequest = { method: '', url: '', headers: [], body: Buffer.alloc(0) }
export const OWN_HOSTS = { legacyHosts: [OWN_HOST], candidateHosts: [OWN_HOST] }

/** Masked numbers stay the strings that they are kept as, so that differences show their tokens. */
export function observationIn({
  status = 0,
  headers = [],
  body = '',
}: KeptMessage & { status?: number } = {}): Observation {
  const list = headers.flatMap((line) => /^(.*?): (.*)$/s.exec(line)?.slice(1) ?? [line, ''])
  return { ...observationOf({ status, headers: list, body: body.slice(0, 1) }), body: Buffer.from(body) }
}

/** The meaning of a message's headers, and its body's structure or else its text. */
export function messageValue(message: KeptMessage, at: number): { headers: Value; body: Value } {
  const observation = observationIn(message)
  const [headers] = differingHeaders(headerMap(observation.headers), new Map(), new Set(['date']), {
    ...OWN_HOSTS,
    request: NO_REQUEST,
    at,
  })
  const structure = structureOf(contentOf(observation))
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
