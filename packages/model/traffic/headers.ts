import { z } from 'zod'

/** Names and values in turn, in the order and letter case they had on the wire, one character per byte. */
export type HeaderList = readonly string[]

/** Every value of the header `name`, which must be given in lower case. */
export function headerValues(headers: HeaderList, name: string): string[] {
  const values: string[] = []
  for (let i = 0; i < headers.length; i += 2) {
    const key = headers[i] as string
    if (key.length === name.length && key.toLowerCase() === name) values.push(headers[i + 1] as string)
  }
  return values
}

/** The first value of the header `name`, which must be given in lower case. */
export function headerValue(headers: HeaderList, name: string): string | undefined {
  for (let i = 0; i < headers.length; i += 2) {
    const key = headers[i] as string
    if (key.length === name.length && key.toLowerCase() === name) return headers[i + 1]
  }
  return undefined
}

/** The headers whose lower-case name `drop` does not pick. */
export function withoutHeaders(headers: HeaderList, drop: (name: string) => boolean): string[] {
  const kept: string[] = []
  for (let i = 0; i < headers.length; i += 2) {
    const key = headers[i] as string
    if (!drop(key.toLowerCase())) kept.push(key, headers[i + 1] as string)
  }
  return kept
}

/** A header name or a method (RFC 9110 §5.6.2). */
export const TOKEN = /^[!#$%&'*+.^_`|~0-9A-Za-z-]+$/

export const headerNameSchema = z.string().toLowerCase().regex(TOKEN, 'must be a header name')
