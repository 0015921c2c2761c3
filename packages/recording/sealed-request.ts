import { type Kind, PERSONAL_KINDS, tokensIn } from '../mask/token.js'
import type { CapturedRequest } from '../model/traffic/exchange.js'
import type { KeptRequest } from '../model/verdicts/example.js'
import type { Keys } from '../secret/keys.js'
import { seal, unseal } from '../secret/seal.js'

// Ordinary reads name a person or an account, and could not be replayed from their masked form. So a recording also
// holds such a request encrypted. A credential, card, phone number, national id or e-mail address is never among that.

const PURPOSE = 'recorded request'
const PERSONAL = new Set<Kind>(PERSONAL_KINDS)

/** The request with its personal data, sealed. Undefined if it has none, or could not be sent even with it. */
export function sealRequest(keys: Keys, real: CapturedRequest, masked: KeptRequest): string | undefined {
  const isRestorable = (text: string): boolean => tokensIn(text).every(({ kind }) => PERSONAL.has(kind))
  const content = `${masked.url} ${masked.body}`
  if (!isRestorable(content)) return undefined
  const headers = masked.headers.map((text, i) => (isRestorable(text) ? (real.headers[i] as string) : text))
  if (tokensIn(content).length === 0 && headers.every((text, i) => text === masked.headers[i])) return undefined
  const plain = JSON.stringify({ url: real.url, headers, body: real.body.toString('base64') })
  return seal(keys, `${PURPOSE} ${real.method}`, Buffer.from(plain)).toString('base64')
}

/** The request that `sealed` holds, or the masked one if that was sealed with another secret. */
export function unsealRequest(keys: Keys, masked: CapturedRequest, sealed: string): CapturedRequest {
  const plain = unseal(keys, `${PURPOSE} ${masked.method}`, Buffer.from(sealed, 'base64'))
  if (!plain) return masked
  const { url, headers, body } = JSON.parse(plain.toString())
  return { method: masked.method, url, headers, body: Buffer.from(body, 'base64') }
}
