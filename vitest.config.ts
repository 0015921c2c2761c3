import { availableParallelism } from 'node:os'
import { defineConfig } from 'vitest/config'
import { summaryReporter } from './test/servers/summary-reporter.js'
import { chosenVersions, VERSIONS } from './test/servers/versions.js'

/** The write suites that depend on how a server behaves. They run again on each further version of it. */
const BY_SERVER = {
  postgres: ['journal', 'journal-clearing', 'postgres-faults', 'never-commits', 'random-dml'],
  mariadb: [
    'journal',
    'journal-clearing',
    'mysql-faults',
    'mysql-library',
    'mysql-server',
    'never-commits',
    'random-dml',
  ],
}

const further = chosenVersions().map((name) => {
  const suites = BY_SERVER[VERSIONS[name]?.replaces ?? 'postgres']
  const include = suites.map((suite) => `test/writes/${suite}.test.ts`)
  return {
    extends: true as const,
    test: { name, include, env: { TEST_VERSION: name, RUNS: process.env.RUNS ?? '50' } },
  }
})

export default defineConfig({
  test: {
    projects: [
      {
        extends: true,
        test: {
          name: 'main',
          include: ['{packages,services,test}/**/*.test.ts'],
          globalSetup: 'test/servers/shared.ts',
        },
      },
      ...further,
    ],
    setupFiles: 'test/harness/setup.ts',
    reporters: ['default', summaryReporter],
    // Most slow tests wait for a server. Vitest's default would run them one by one on two cores.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    // It sees the code that a test imports, and not what runs from dist/ in another process or thread.
    coverage: { include: ['{packages,services}/**/*.ts'], reporter: ['text-summary', 'html'], reportOnFailure: true },
    // Tests share two cores and their servers. The summary names each one that passed only the second time.
    retry: process.env.CI ? 1 : 0,
    testTimeout: 60_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 30_000, interval: 25 } },
  },
})
