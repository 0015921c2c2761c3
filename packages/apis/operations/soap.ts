import { contentOf } from '../../body/content.js'
import { FULL_LIMITS } from '../../body/limits.js'
import { type HeaderList, headerValue, headerValues } from '../../model/traffic/headers.js'
import { unlessThrown } from '../../runtime/unless-thrown.js'
import { isName, type Operation } from './labels.js'

/** The operation is named at the start of an envelope, after headers that may hold certificates. */
const HEAD_BYTES = 64 * 1024
const COMPRESSED_LIMITS = { ...FULL_LIMITS, bytes: 2 ** 20 }
/** Passes over text, comments, CDATA and instructions. Of a tag it takes the slash before, the name and the slash after. */
const TOKEN =
  /[^<]+|<!--.*?-->|<!\[CDATA\[.*?\]\]>|<\?.*?\?>|<(\/?)(?:[^\s<>/:!?]+:)?([^\s<>/:!?]+)(?:\s(?:"[^"<]*"|'[^'<]*'|[^<>"'/])*)?(\/?)>/gsy

/**
 * An operation is labelled by the first element in `Body`. A server may go by the action instead, so an action that says
 * something else is part of the label: `Request#GetBalance`.
 */
export function soapOperation(headers: HeaderList, body: Buffer): Operation | undefined {
  const type = headerValue(headers, 'content-type') ?? ''
  const envelope = /xml/i.test(type) ? envelopeIn(headOf(headers, body, type)) : undefined
  if (!envelope) return undefined
  const actions = [
    ...headerValues(headers, 'soapaction'),
    /\baction=("[^"]*"|[^;]*)/i.exec(type)?.[1],
    ...envelope.actions,
  ]
  const words = actions.map((action) => action?.split(/["\s/#:]+/).findLast(Boolean))
  const byMeaning = new Map<string, string>()
  for (const word of [envelope.element, ...words]) {
    const meaning = word?.toLowerCase().replace(/(?<=.)request$/, '')
    if (word && meaning && !byMeaning.has(meaning)) byMeaning.set(meaning, word)
  }
  const label = [...byMeaning.values()].join('#')
  return isName(label) ? { label, members: [label] } : undefined
}

function headOf(headers: HeaderList, body: Buffer, type: string): string {
  const isCompressed = headerValue(headers, 'content-encoding') !== undefined
  const bytes = isCompressed ? unlessThrown(() => contentOf({ headers, body }, COMPRESSED_LIMITS).bytes) : body
  // Without its zero bytes, UTF-16 reads as UTF-8 does.
  const text = bytes?.toString('utf8', 0, HEAD_BYTES).replaceAll('\0', '') ?? ''
  // With attachments, the envelope is the first part.
  return /^multipart/i.test(type) ? text.slice(text.indexOf('\r\n\r\n')) : text
}

/** The first element in the body, if there is one, and the actions of WS-Addressing. Undefined for other XML. */
function envelopeIn(text: string): { element?: string; actions: string[] } | undefined {
  const open: string[] = []
  const actions: string[] = []
  const isIn = (...path: string[]): boolean => open.length === path.length && open.join() === path.join()
  for (const [token, closes, name, isEmpty] of text.matchAll(TOKEN)) {
    if (name === undefined) {
      if (isIn('Envelope', 'Header', 'Action')) actions.push(token)
    } else if (isIn('Envelope', 'Body')) return { element: closes ? undefined : name, actions }
    else if (open.length === 0 && name !== 'Envelope') return undefined
    else if (isEmpty && name === 'Body' && isIn('Envelope')) return { actions }
    else if (closes) open.pop()
    else if (!isEmpty) open.push(name)
  }
  return undefined
}
