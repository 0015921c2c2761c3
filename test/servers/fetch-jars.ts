import { execFileSync } from 'node:child_process'
import { renameSync, rmSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { startKafka } from './kafka.js'
import { HIBERNATE_JARS, KAFKA_JARS } from './programs.js'

for (const [pom, jars] of [
  ['pom.xml', KAFKA_JARS],
  ['../db-proxy/java/pom.xml', HIBERNATE_JARS],
]) {
  // Fetched beside their place, so that an interrupted run never looks like a finished one.
  const partial = `${jars}.partial`
  rmSync(partial, { recursive: true, force: true })
  execFileSync(
    'mvn',
    [
      ...['--batch-mode', '--quiet', '--file', fileURLToPath(new URL(pom, import.meta.url))],
      'org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies',
      ...['-DincludeScope=runtime', `-DoutputDirectory=${partial}`],
    ],
    { stdio: 'inherit' },
  )
  rmSync(jars, { recursive: true, force: true })
  renameSync(partial, jars)
}

const kafka = await startKafka({ writesArchive: true })
await kafka.kill('SIGTERM')
await kafka.close()
