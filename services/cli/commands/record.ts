import { Command } from 'commander'
import { commitOf } from '../../../packages/suite/git.js'
import { exitStatusOfChecks } from '../../../packages/suite/scenarios/check.js'
import { inEnvironment } from '../../../packages/suite/scenarios/environment.js'
import { checkCases, checkData, checkDocument } from '../../../packages/suite/scenarios/evidence.js'
import { recordScenarios } from '../../../packages/suite/scenarios/record.js'
import { prepareResultFiles, resultFlags } from '../files/results.js'
import { chooseScenarios, readSuite } from '../files/suite.js'
import { addFlags } from '../flags/flags.js'
import { suiteFlags, suiteFolder } from '../flags/suite.js'
import { interruptible, present } from '../output/suite.js'

const UNREPEATED =
  'Legacy did not repeat itself. Above, "legacy" is its first run and "candidate" its second. Give each such value a rule in suite.yaml, and record again.'

export default function recordCommand(): Command {
  const command = new Command('record')
    .description("run a suite's scenarios on legacy, twice, and keep what it did as their baselines")
    .argument('[SCENARIO...]', 'names, files or folders; all by default')
  const parse = addFlags(command, { ...suiteFlags, ...resultFlags })
  return command.action((wanted: string[]) =>
    interruptible(async (signal) => {
      const flags = parse()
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
      present(flags, {
        document: (depth) => checkDocument(`Recording of ${suite.folder}`, recorded, depth, advice),
        data: () => checkData(recorded),
        cases: () => checkCases(recorded),
      })
    }),
  )
}
