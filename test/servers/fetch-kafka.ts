import { execFileSync } from 'node:child_process'
import { renameSync, rmSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { KAFKA_JARS } from './programs.js'

// Fetched beside their place, so that an interrupted run never looks like an installed Kafka.
const partial = `${KAFKA_JARS}.partial`
rmSync(partial, { recursive: true, force: true })
execFileSync(
  'mvn',
  [
    ...['--batch-mode', '--quiet', '--file', fileURLToPath(new URL('pom.xml', import.meta.url))],
    'org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies',
    ...['-DincludeScope=runtime', `-DoutputDirectory=${partial}`],
  ],
  { stdio: 'inherit' },
)
rmSync(KAFKA_JARS, { recursive: true, force: true })
renameSync(partial, KAFKA_JARS)
