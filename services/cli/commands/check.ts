import { Command } from 'commander'
import { exitStatusOfChecks } from '../../../packages/suite/scenarios/check.js'
import { inEnvironment } from '../../../packages/suite/scenarios/environment.js'
import { checkCases, checkData, checkDocument } from '../../../packages/suite/scenarios/evidence.js'
import { prepareResultFiles, resultFlags } from '../files/results.js'
import { chooseScenarios, readSuite } from '../files/suite.js'
import { addFlags } from '../flags/flags.js'
import { archiveFlags, suiteFlags, suiteFolder } from '../flags/suite.js'
import { checkAndArchive, interruptible, present } from '../output/suite.js'

export default function checkCommand(): Command {
  const command = new Command('check')
    .description("run a suite's scenarios on the candidate, and hold it to their baselines and expectations")
    .argument('[SCENARIO...]', 'names, files or folders; all by default')
  const parse = addFlags(command, { ...suiteFlags, ...archiveFlags, ...resultFlags })
  return command.action((wanted: string[]) =>
    interruptible(async (signal) => {
      const flags = parse()
      const suite = readSuite(suiteFolder(flags.suite))
      const scenarios = chooseScenarios(suite, wanted)
      prepareResultFiles([flags.junit, flags.html], [])
      const checks = await inEnvironment(suite, { ...flags, signal }, (environment) =>
        checkAndArchive(environment, scenarios, flags.archive),
      )
      process.exitCode = exitStatusOfChecks(checks)
      present(flags, {
        document: (depth) => checkDocument(`Check of ${suite.folder}`, checks, depth),
        data: () => checkData(checks),
        cases: () => checkCases(checks),
      })
    }),
  )
}
