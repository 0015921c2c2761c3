import { createCipheriv, createDecipheriv, createHmac, randomBytes, subtle } from 'node:crypto'
import type { Keys } from './keys.js'

const SALT_BYTES = 16
const TAG_BYTES = 16
// Every message has its own key, derived from a random salt, so the nonce can be constant and one secret
// can seal far more than the 2^32 messages that random GCM nonces allow (NIST SP 800-38D §8.3).
const NONCE = Buffer.alloc(12)

/** Encrypts and authenticates `plain`. It opens only with the same secret and the same `purpose`. */
export function seal(keys: Keys, purpose: string, plain: Buffer): Buffer {
  const salt = randomBytes(SALT_BYTES)
  const cipher = createCipheriv('aes-256-gcm', messageKey(keys.seal[0] as Buffer, salt, purpose), NONCE)
  return Buffer.concat([salt, cipher.update(plain), cipher.final(), cipher.getAuthTag()])
}

/** The pieces of what `seal` would give. It encrypts on Node's thread pool, for messages that may be large. */
export async function sealInBackground(keys: Keys, purpose: string, plain: Buffer): Promise<Uint8Array[]> {
  const salt = randomBytes(SALT_BYTES)
  const raw = messageKey(keys.seal[0] as Buffer, salt, purpose)
  const key = await subtle.importKey('raw', raw, 'AES-GCM', false, ['encrypt'])
  return [salt, new Uint8Array(await subtle.encrypt({ name: 'AES-GCM', iv: NONCE }, key, plain))]
}

/** What was sealed, or undefined if it was damaged or sealed with another secret. */
export function unseal(keys: Keys, purpose: string, sealed: Buffer): Buffer | undefined {
  if (sealed.length < SALT_BYTES + TAG_BYTES) return undefined
  for (const key of keys.seal) {
    const decipher = createDecipheriv('aes-256-gcm', messageKey(key, sealed.subarray(0, SALT_BYTES), purpose), NONCE)
    decipher.setAuthTag(sealed.subarray(-TAG_BYTES))
    const plain = decipher.update(sealed.subarray(SALT_BYTES, -TAG_BYTES))
    try {
      decipher.final()
      return plain
    } catch {
      // Not this key.
    }
  }
  return undefined
}

function messageKey(key: Buffer, salt: Buffer, purpose: string): Buffer {
  return createHmac('sha256', key).update(salt).update(purpose).digest()
}
