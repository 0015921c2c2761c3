import { afterAll, aroundAll, expect } from 'vitest'
import { cleanUp } from './command.js'

afterAll(cleanUp)

// These tests have the write library in their own process, which it would contain from the first rehearsal on.
if (expect.getState().testPath?.includes('/test/writes/')) {
  const { allowPaths } = await import('../../packages/write-verifier/local/allowed-paths.js')
  const { unrestricted } = await import('../../packages/write-verifier/scope.js')
  allowPaths(['/'])
  aroundAll((runTests) => unrestricted(runTests))
}
