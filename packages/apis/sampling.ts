import { hash } from 'node:crypto'
import type { SampleBy } from '../model/settings/sample-by.js'
import { type HeaderList, headerValue, headerValues } from '../model/traffic/headers.js'

/**
 * Whether a request falls in the share `ratio`. With `by`, the answer depends on that value alone, so a user is in
 * or out on every API and gateway, and stays in when the ratio is raised. A request without the value is sampled at random.
 * Shares with another `salt` are independent.
 */
export function isSampled(ratio: number, by: SampleBy | null, headers: HeaderList, salt = ''): boolean {
  if (ratio >= 1 || ratio <= 0) return ratio > 0
  const key = sampleKey(by, headers)
  return (key ? Number.parseInt(hash('sha256', salt + key).slice(0, 8), 16) / 2 ** 32 : Math.random()) < ratio
}

/** The value by which a request is sampled, if it has one. */
export function sampleKey(by: SampleBy | null | undefined, headers: HeaderList): string | undefined {
  if (!by) return undefined
  return 'header' in by ? headerValue(headers, by.header) : cookie(headers, by.cookie)
}

function cookie(headers: HeaderList, name: string): string | undefined {
  const pairs = headerValues(headers, 'cookie').flatMap((line) => line.split(';').map((pair) => pair.trim()))
  return pairs.find((pair) => pair.startsWith(`${name}=`))?.slice(name.length + 1)
}
