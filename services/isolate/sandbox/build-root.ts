// The program that builds the sandbox's file system. It runs in the new namespaces, before privileges are dropped.
import { buildRoot } from './root.js'

const [stage, ...places] = process.argv.slice(2)
try {
  const missing = buildRoot(stage as string, places)
  if (missing.length > 0) console.error(`understudy: these cannot be isolated, and appear empty: ${missing.join(', ')}`)
} catch (error) {
  console.error(`understudy: ${(error as Error).message}`)
  process.exitCode = 1
}
