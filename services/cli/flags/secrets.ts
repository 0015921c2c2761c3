import { UsageError } from '../../../packages/runtime/usage-error.js'
import { deriveKeys, type Keys } from '../../../packages/secret/keys.js'

const MIN_TOKEN_LENGTH = 16

/** Secrets have variables and no flags, since a command line is visible to every user of the machine. */
export function keysFromEnvironment(secret = process.env.UNDERSTUDY_SECRET): Keys {
  return deriveKeys(secret, process.env.UNDERSTUDY_OTHER_SECRET)
}

/** Gives the token, or throws a `UsageError` if it is missing or too weak. */
export function adminToken(token = process.env.UNDERSTUDY_ADMIN_TOKEN): string {
  if (token && token.length >= MIN_TOKEN_LENGTH && /^[!-~]+$/.test(token)) return token
  throw new UsageError(
    `UNDERSTUDY_ADMIN_TOKEN must be set to at least ${MIN_TOKEN_LENGTH} ASCII characters with no spaces. ` +
      'Make one with: openssl rand -hex 32',
  )
}
