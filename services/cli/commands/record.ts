import { commitOf } from '../../../packages/suite/git.js'
import { exitStatusOfChecks } from '../../../packages/suite/scenarios/check.js'
import { inEnvironment } from '../../../packages/suite/scenarios/environment.js'
import { checkCases, checkData, checkDocument } from '../../../packages/suite/scenarios/evidence.js'
import { recordScenarios } from '../../../packages/suite/scenarios/record.js'
import { prepareResultFiles } from '../files/results.js'
import { chooseScenarios, readSuite } from '../files/suite.js'
import { suiteFlags, suiteFolder } from '../flags/suite.js'
import { defineSuiteCommand } from '../output/suite.js'

const UNREPEATED =
  'Legacy did not repeat itself. Above, "legacy" is its first run and "candidate" its second. Give each such value a rule in suite.yaml, and record again.'

const SUMMARY = "run a suite's scenarios on legacy, twice, and keep what it did as their baselines"

export default defineSuiteCommand('record', SUMMARY, suiteFlags, async (flags, signal, wanted) => {
  const suite = readSuite(suiteFolder(flags.suite), undefined, true)
  const scenarios = chooseScenarios(suite, wanted)
  prepareResultFiles([flags.junit, flags.html], [])
  const options = { ...flags, signal }
  const recorded = await inEnvironment(suite, options, (first) =>
    inEnvironment(suite, options, (second) =>
      recordScenarios([first, second], scenarios, commitOf(suite.folder, 'HEAD')),
    ),
  )
  const advice = recorded.some(({ outcome }) => outcome === 'changed') ? [UNREPEATED] : []
  process.exitCode = exitStatusOfChecks(recorded)
  return {
    document: (depth) => checkDocument(`Recording of ${suite.folder}`, recorded, depth, advice),
    data: () => checkData(recorded),
    cases: () => checkCases(recorded),
  }
}).argument('[SCENARIO...]', 'names, files or folders; all by default')
