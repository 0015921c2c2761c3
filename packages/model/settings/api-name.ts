import { createHash } from 'node:crypto'
import { METHODS } from 'node:http'
import { unescape as percentDecode } from 'node:querystring'
import { z } from 'zod'
import { plainTemplate, unknownPattern } from './route-syntax.js'

/** `METHOD /template`, then a label if several APIs share both. */
const NAME = /^(\S+) (\/[^\s?#]*)(?: (\S.*))?$/

export interface ApiName {
  method: string
  /** Literal segments, `:` for a parameter, and a last `*` for the rest of the path. */
  segments: string[]
  label: string | undefined
}

export const apiNameSchema = z
  .string()
  .max(1000)
  .overwrite((name) =>
    name
      .trim()
      .replace(/\s+/g, ' ')
      .replace(/^\S+/, (method) => method.toUpperCase())
      .replace(/(?<=^\S+ )\S+/, plainTemplate),
  )
  .refine((name) => NAME.test(name) && METHODS.includes(parseApiName(name).method), {
    message: 'must be an HTTP method and a path template with no query, such as "GET /accounts/:id"',
    abort: true,
  })
  .refine((name) => !/\p{Cc}/u.test(name), 'must not hold control characters')
  .refine((name) => !parseApiName(name).segments.slice(0, -1).includes('*'), 'may have * only as its last segment')
  .superRefine((name, context) => {
    const pattern = unknownPattern(NAME.exec(name)?.[2] ?? '')
    const message = `has the pattern "${pattern}", which is not supported. Write :name for one segment, {name} or * for part of one, and a last /* for the rest of the path`
    if (pattern) context.addIssue({ code: 'custom', message })
  })

export function parseApiName(name: string): ApiName {
  const [, method = '', template = '', label] = NAME.exec(name) ?? []
  const segments = pathSegments(template).map((segment) => (segment.startsWith(':') ? ':' : segment))
  return { method, segments, label }
}

/** The same on every machine, and whatever the parameters are called. */
export function apiId(name: string): string {
  return createHash('sha256')
    .update(JSON.stringify(parseApiName(name)))
    .digest('hex')
    .slice(0, 16)
}

export function isSafeMethod(method: string): boolean {
  return method === 'GET' || method === 'HEAD'
}

/** Where a method's requests are counted when they earn no API of their own. */
export function catchAllName(method: string): string {
  return `${method} /*`
}

/** The decoded segments of a URL's path, without empty ones and without `;jsessionid=…` parameters. */
export function pathSegments(url: string): string[] {
  const query = url.indexOf('?')
  const segments: string[] = []
  for (const raw of (query < 0 ? url : url.slice(0, query)).split('/')) {
    const semicolon = raw.indexOf(';')
    const segment = semicolon < 0 ? raw : raw.slice(0, semicolon)
    if (segment) segments.push(segment.includes('%') ? percentDecode(segment) : segment)
  }
  return segments
}
