import type { Reporter, TestModule } from 'vitest/node'

/** Names the suites that were skipped and the tests that were retried, and ends the run with one line of totals. */
export const summaryReporter: Reporter = {
  onTestRunEnd(modules, unhandledErrors) {
    const suites = modules.flatMap((module) => [...module.children.allSuites()])
    for (const suite of suites) {
      if (suite.name.includes('(not installed: ')) console.log(`Skipped: ${suite.fullName}`)
    }
    for (const test of modules.flatMap((module) => [...module.children.allTests('passed')])) {
      if (test.diagnostic()?.flaky)
        console.log(`Passed only when retried: ${test.fullName}: ${test.result().errors?.[0]?.message}`)
    }
    // A file that does not load, or a hook that throws, fails without any test failing.
    const broken = [...modules, ...suites].filter((each) => each.errors().length > 0).length + unhandledErrors.length
    const [passed, failed, skipped] = [count(modules, 'passed'), count(modules, 'failed'), count(modules, 'skipped')]
    console.log(`${passed} passed, ${failed + broken} failed, ${skipped} skipped`)
  },
}

function count(modules: readonly TestModule[], state: 'passed' | 'failed' | 'skipped'): number {
  return modules.flatMap((module) => [...module.children.allTests(state)]).length
}
