import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { unlessThrown } from '../../../packages/runtime/unless-thrown.js'
import type { Keys } from '../../../packages/secret/keys.js'
import { readConfig, readText } from '../files/config.js'
import { adminToken, keysFromEnvironment } from '../flags/secrets.js'
import { type Check, listed, ok, warning } from './check.js'

export function configCheck(file: string, rehearses: boolean): Check {
  return {
    name: 'config',
    async run() {
      const { apis = [], defaults } = readConfig(file)
      const writes = apis.filter(({ mode, verify }) => mode === 'write' && verify !== false).map(({ name }) => name)
      const variables = [defaults, ...apis]
        .flatMap((settings) => Object.values(settings?.candidate?.headers ?? {}))
        .flatMap((header) => (header && typeof header === 'object' && !process.env[header.env] ? header.env : []))
      return [
        ok(`${file} is valid`),
        writes.length > 0 &&
          !rehearses &&
          warning(
            `Nothing here rehearses ${listed(writes)}`,
            'Give serve or the verifiers --database, and gateways --rehearse.',
          ),
        variables.length > 0 &&
          warning(`It names ${listed([...new Set(variables)])}, not set here`, 'Set that wherever a verifier runs.'),
      ]
    },
  }
}

/**
 * Finds the secret where `serve` would, and makes none. `keys` is undefined if there is no usable one, which is a
 * fault if it is `needed`.
 */
export function secretCheck(data: string, needed: boolean): Check & { keys(): Keys | undefined } {
  const file = join(data, 'secret')
  const given = process.env.UNDERSTUDY_SECRET
  const kept = (): string | undefined => (existsSync(file) ? readText(file).trim() : undefined)
  const find = (): string | undefined => given || (needed ? undefined : kept())
  return {
    name: 'secret',
    // If there are none, the check itself says why.
    keys: () => unlessThrown(() => keysFromEnvironment(find())),
    async run() {
      if (process.env.UNDERSTUDY_ADMIN_TOKEN) adminToken()
      if (!needed && find() === undefined) return [ok(`There is none yet; serve will make one in ${file}`)]
      keysFromEnvironment(find())
      return [
        ok(given ? 'From UNDERSTUDY_SECRET' : `From ${file}`),
        !needed &&
          (kept() ?? find()) !== find() &&
          warning(
            `${file} holds another, which serve uses when the variable is not set`,
            'Start serve with this variable, or unset it everywhere and use the file.',
          ),
      ]
    },
  }
}
