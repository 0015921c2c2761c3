import { crc32 } from 'node:zlib'
import type { ApiPolicy } from '../../../packages/judge/policy.js'
import { parsePath } from '../../../packages/model/paths/path.js'
import type { CapturedRequest } from '../../../packages/model/traffic/exchange.js'

// Readiness counts different requests and different answers. Both keys are 32 bits, and stand for no captured value.

/** The usual names of a value that is new in each request, and means nothing. */
const FRESH_NAMES = `t ts dc cb timestamp nonce rand random nocache cachebust cachebuster
  requestid reqid xrequestid traceid correlationid xcorrelationid idempotencykey`.split(/\s+/)
const FRESH_PARAMETER = new RegExp(
  `(?<=[?&])(_+|_?(${FRESH_NAMES.map((name) => [...name].join('[_-]?')).join('|')}))=[^&]*`,
  'gi',
)
const FRESH_HEADER = /request|trace|correlation|idempotency/i
/** Long enough not to turn up in an answer by chance. */
const TOKEN = /[\w-]{8,}/g

const [SEPARATOR, IGNORED, COLON] = [0, 1, 0x3a]
/** What each byte adds to a word. Letter case, `_` and `-` make no difference, so that `request_id` is `requestId`. */
const LETTERS = Uint8Array.from({ length: 256 }, (_, byte) => {
  const character = String.fromCharCode(byte)
  if (byte <= 0x20 || `"'<>=&,;:{}[]()?/\\`.includes(character)) return SEPARATOR
  return '_-'.includes(character) ? IGNORED : byte < 0x80 ? character.toLowerCase().charCodeAt(0) : byte
})
const TIME_OF_DAY = 0
const [ID] = wordsOf('id')

/** Tells a request from others by its URL and body. A cache buster or a request id makes no new request. */
export function requestKeyOf({ url, body }: CapturedRequest): number {
  const ofUrl = crc32(url.includes('?') ? url.replace(FRESH_PARAMETER, '') : url)
  return mixed(body.length > 0 ? crc32(body, ofUrl) : ofUrl)
}

/** The names whose values make no new answer: the usual ones, and those at which a rule frees a value. */
export function freeNamesOf({ rules }: ApiPolicy): Set<number> {
  const ruled = rules
    .filter(({ as }) => as !== 'unordered' && as !== 'json')
    .map(({ at }) => parsePath(at).steps.at(-1)?.select)
    .filter((name) => typeof name === 'string')
  return new Set([...FRESH_NAMES, ...ruled].flatMap((name) => wordsOf(name.replace(/^@/, '')).slice(-1)))
}

/**
 * Tells one of legacy's answers from others by its words, in any format and without parsing it. A word is left out if
 * the candidate's answer lacks it (so a rule or a waiver accepted it), if it is a time of day, if it follows one of
 * `freeNames`, or if it only repeats the request's query or a token in it. The order of the words is left out too.
 */
export function answerKeyOf(
  request: CapturedRequest,
  legacy: Buffer,
  candidate: Buffer,
  freeNames: Set<number>,
): number {
  const words = wordsOf(legacy)
  const lacked = legacy.equals(candidate) ? undefined : onlyIn(words, wordsOf(candidate))
  const echoes = echoesOf(request)
  const isRpc = request.body.length > 0 && request.body.includes('"jsonrpc"')
  let key = 0
  let previous = TIME_OF_DAY
  for (const word of words) {
    const isFree = word === TIME_OF_DAY || freeNames.has(previous) || (isRpc && previous === ID)
    const isEcho = echoes.size > 0 && (echoes.has(word) || echoes.has(pairOf(previous, word)))
    if (!isFree && !isEcho && !lacked?.has(word)) key = (key + mixed(word)) | 0
    previous = word
  }
  return mixed(key)
}

/** The words that `others` lacks. Nearly all stand at the same place in both, counted from the start or from the end. */
function onlyIn(words: number[], others: number[]): Set<number> {
  const shift = others.length - words.length
  const only = new Set(words.filter((word, i) => word !== others[i] && word !== others[i + shift]))
  for (const word of others) only.delete(word)
  return only
}

/** Spreads numbers evenly. A checksum alone is linear, so ids in sequence would seem more than they are. */
export function mixed(value: number): number {
  const once = Math.imul(value ^ (value >>> 16), 0x9e3779b1)
  return Math.imul(once ^ (once >>> 15), 0x85ebca6b) >>> 0
}

/** The request's tokens, and each query parameter as its name and value. The path and `id` name what is asked for. */
function echoesOf({ url, headers, body }: CapturedRequest): Set<number> {
  const echoes = new Set<number>()
  let sent = body.toString('latin1')
  for (let i = 0; i < headers.length; i += 2) if (FRESH_HEADER.test(headers[i] as string)) sent += ` ${headers[i + 1]}`
  const query = url.indexOf('?')
  for (const [name, value] of query < 0 ? [] : new URLSearchParams(url.slice(query))) {
    const [named = 0, word = 0] = wordsOf(`${name} ${value}`)
    if (named === ID) continue
    echoes.add(pairOf(named, word))
    sent += ` ${value}`
  }
  const tokens = sent.match(TOKEN)?.filter((token) => /\d/.test(token))
  if (tokens?.length) for (const word of wordsOf(tokens.join())) echoes.add(word)
  return echoes
}

function pairOf(name: number, value: number): number {
  return (Math.imul(name, 31) + value) >> 1
}

/** A hash (FNV-1a) of each word, cut to 31 bits so that V8 need not box it. */
function wordsOf(text: Buffer | string): number[] {
  const bytes = typeof text === 'string' ? Buffer.from(text) : text
  const words: number[] = []
  let hash = 0
  let isTime = false
  for (let i = 0; i <= bytes.length; i++) {
    const byte = i < bytes.length ? (bytes[i] as number) : 0
    const letter = LETTERS[byte] as number
    if (letter > IGNORED) hash = Math.imul((hash || 0x811c9dc5) ^ letter, 0x01000193)
    else if (letter === IGNORED || hash === 0) continue
    else if (byte === COLON && isDigit(bytes[i - 1]) && isDigit(bytes[i + 1])) isTime = true
    else {
      words.push(isTime ? TIME_OF_DAY : hash >> 1)
      hash = 0
      isTime = false
    }
  }
  return words
}

function isDigit(byte = 0): boolean {
  return byte >= 0x30 && byte <= 0x39
}
