import { hkdfSync } from 'node:crypto'
import { UsageError } from '../runtime/usage-error.js'

const MIN_SECRET_LENGTH = 16

/** One key per purpose. The first of each list is used; the rest are only accepted, while a secret is rotated. */
export interface Keys {
  seal: Buffer[]
  sign: Buffer[]
  /** For the keyed hashes that stand in for masked values. */
  mask: Buffer
}

/** Derives the keys from the shared secret. Throws a usage error if it is missing or too short. */
export function deriveKeys(secret: string | undefined, alsoAccepted?: string): Keys {
  if (!secret || secret.length < MIN_SECRET_LENGTH) {
    throw new UsageError(
      `UNDERSTUDY_SECRET must be set to at least ${MIN_SECRET_LENGTH} characters, the same in every process. ` +
        'Make one with: openssl rand -hex 32',
    )
  }
  const secrets = alsoAccepted ? [secret, alsoAccepted] : [secret]
  return {
    seal: secrets.map((each) => derive(each, 'seal')),
    sign: secrets.map((each) => derive(each, 'sign')),
    mask: derive(secret, 'mask'),
  }
}

function derive(secret: string, purpose: string): Buffer {
  return Buffer.from(hkdfSync('sha256', secret, '', `understudy ${purpose}`, 32))
}
