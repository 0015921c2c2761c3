import { METHODS } from 'node:http'
import { HTTPParser, type OnHeadersCompleteParser } from 'http-parser-js'
import { headerPairs, isBodiless } from '../../packages/http/message.js'
import type { HeaderList } from '../../packages/model/traffic/headers.js'

/** The start line and headers of a request or a response. */
export interface Head {
  /** A response has that of its request. */
  method: string
  /** Empty in a response. */
  target: string
  /** 0 in a request. */
  status: number
  isHttp10: boolean
  headers: HeaderList
  /** How the body ends: after this many bytes, after its last chunk, or with the connection. */
  length: number | 'chunked' | 'until-close'
  /** It bends a rule of RFC 9112, so that two servers may not agree on where the message ends. */
  isAmbiguous: boolean
  /** The connection ends with this exchange. */
  closes: boolean
  /** The request asks to leave HTTP/1, or the response grants that. */
  upgrades: boolean
}

type Parsed = Parameters<OnHeadersCompleteParser>[0]

const REGULAR = /^[!-~\x80-\xff \t]+\r\n(?:[!#-'*+.^-`|~0-9A-Za-z-]+:[\t -~\x80-\xff]*\r\n)*\r\n$/
const FOLD = /\r?\n[ \t]+/g
const SPACE_AFTER_NAME = /(\n[^ \t\r\n:]+)[ \t]+:/g
const LENGTH = /^\d{1,15}$/
const STOP_AFTER_HEAD = 2

let parser: InstanceType<typeof HTTPParser> | undefined
let parsed: Parsed | undefined

/** Reads a whole head: a request's, or with `answers` that of the response to this method. Undefined if it cannot. */
export function parseHead(bytes: Buffer, answers?: string): Head | undefined {
  const text = bytes.toString('latin1')
  const isRegular = REGULAR.test(text)
  // As browsers do. The parser would leave out a header that has a space after its name.
  const tidy = isRegular ? bytes : Buffer.from(text.replace(FOLD, ' ').replace(SPACE_AFTER_NAME, '$1:'), 'latin1')
  const info = parse(tidy, answers ? HTTPParser.RESPONSE : HTTPParser.REQUEST)
  if (info?.versionMajor !== 1) return undefined

  const { headers, url: target = '', statusCode: status = 0 } = info
  const method = answers ?? (HTTPParser.methods[info.method] as string)
  const isHttp10 = info.versionMinor === 0
  const { stated, coding, connection, hasUpgrade } = framingHeaders(headers)
  const upgrades = answers
    ? status === 101 || (method === 'CONNECT' && status >= 200 && status < 300)
    : hasUpgrade || method === 'CONNECT'
  const isEmpty = answers !== undefined && (status < 200 || upgrades || isBodiless(method, status))
  const length = isEmpty ? 0 : lengthOf(stated, coding, isHttp10, answers ? 'until-close' : 0)
  if (length === undefined || (answers && status < 100)) return undefined
  const isPlain =
    coding === undefined ? stated === undefined || LENGTH.test(stated) : stated === undefined && length === 'chunked'
  const isAmbiguous = !isRegular || !isPlain || target.includes('\t')
  const closes = connection.includes('close') || (isHttp10 && !connection.includes('keep-alive'))
  return { method, target, status, isHttp10, headers, length, isAmbiguous, closes, upgrades }
}

export function printHead(startLine: string, headers: HeaderList): Buffer {
  const lines = headerPairs(headers).map(([name, value]) => `${name}: ${value}\r\n`)
  return Buffer.from(`${startLine}\r\n${lines.join('')}\r\n`, 'latin1')
}

/** The parser is shown only heads: it takes any text for a length, and does not say where in its input a body ends. */
function parse(bytes: Buffer, type: 'REQUEST' | 'RESPONSE'): Parsed | undefined {
  parser ??= createParser()
  parsed = undefined
  parser.initialize(type)
  parser.execute(bytes)
  return parsed
}

function createParser(): InstanceType<typeof HTTPParser> {
  HTTPParser.encoding = 'latin1'
  HTTPParser.methods.push(...METHODS.filter((method) => !HTTPParser.methods.includes(method)))
  const created = new HTTPParser()
  created[HTTPParser.kOnHeadersComplete] = (info) => {
    parsed = info
    return STOP_AFTER_HEAD
  }
  return created
}

/** A header that is given twice has its values joined with a comma. */
function framingHeaders(headers: HeaderList): {
  stated?: string
  coding?: string
  connection: string
  hasUpgrade: boolean
} {
  let stated: string | undefined
  let coding: string | undefined
  let connection = ''
  let hasUpgrade = false
  for (let i = 0; i < headers.length; i += 2) {
    const name = (headers[i] as string).toLowerCase()
    const value = headers[i + 1] as string
    if (name === 'content-length') stated = stated === undefined ? value : `${stated},${value}`
    else if (name === 'transfer-encoding') coding = coding === undefined ? value : `${coding},${value}`
    else if (name === 'connection') connection += `,${value.toLowerCase()}`
    else if (name === 'upgrade') hasUpgrade = true
  }
  return { stated, coding, connection, hasUpgrade }
}

/** RFC 9112 §6.3. Undefined if the end of the body cannot be told, or its coding cannot be undone. */
function lengthOf(
  stated: string | undefined,
  coding: string | undefined,
  isHttp10: boolean,
  unstated: Head['length'],
): Head['length'] | undefined {
  if (coding !== undefined && !/^identity$/i.test(coding))
    return /^chunked$/i.test(coding) && !isHttp10 ? 'chunked' : undefined
  if (stated === undefined) return unstated
  if (LENGTH.test(stated)) return Number(stated)
  const [first = '', ...others] = stated.split(',').map((value) => value.trim())
  return LENGTH.test(first) && others.every((other) => other === first) ? Number(first) : undefined
}
