import { describe, it } from 'vitest'
import { isInstalled, type ServerName, versionOf } from './programs.js'
import { currentVersion } from './versions.js'

/** A suite that needs real servers. Without one of them it is skipped under a name that says so, and fails in CI. */
export function describeWith(servers: ServerName[], name: string, suite: () => void): void {
  // The run for one version of a database repeats only the suites that use that database.
  if (currentVersion && !servers.some(versionOf)) return
  const missing = servers.flatMap((server) => (isInstalled(server) ? [] : (versionOf(server) ?? server))).join(', ')
  if (!missing) {
    describe(name, suite)
  } else if (process.env.CI) {
    it(name, () => {
      throw new Error(
        `Not installed: ${missing}. CI skips nothing; docs/internals/testing.md says how to get the servers.`,
      )
    })
  } else {
    describe.skip(`${name} (not installed: ${missing})`, suite)
  }
}
