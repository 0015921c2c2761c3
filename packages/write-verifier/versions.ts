import semver from 'semver'
import { UsageError } from '../runtime/usage-error.js'
import { loadedModules } from './intercept.js'

/** The adapters rely on parts of each driver that are not public, so they hold only for these releases. */
const SUPPORTED = { pg: '^8.12.0', mysql2: '^2.3.3 || ^3.0.0' }

/**
 * Throws unless the copy of `driver` that defines `connectionClass` is a supported release. Neither driver exports
 * its version, so it is read from the package that the class was loaded from. A bundled copy has none, and passes.
 */
export function checkVersion(driver: keyof typeof SUPPORTED, connectionClass: unknown): void {
  const source = loadedModules(driver).find(({ exports }) => exports === connectionClass)
  const version: string | undefined = source?.require('../package.json').version
  if (!version || semver.satisfies(version, SUPPORTED[driver], { includePrerelease: true })) return
  throw new UsageError(
    `writeVerifier supports ${driver} ${SUPPORTED[driver]}, but the application has ${version}. Install a version in that range.`,
  )
}
