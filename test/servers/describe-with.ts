import { describe, it } from 'vitest'
import { isInstalled, type ServerName } from './programs.js'

/** A suite that needs real servers. Without one of them it is skipped under a name that says so, and fails in CI. */
export function describeWith(servers: ServerName[], name: string, suite: () => void): void {
  const missing = servers.filter((server) => !isInstalled(server)).join(', ')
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
