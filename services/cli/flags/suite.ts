import { existsSync } from 'node:fs'
import { availableParallelism } from 'node:os'
import { join } from 'node:path'
import { UsageError } from '../../../packages/runtime/usage-error.js'
import { SUITE_FILE } from '../../../packages/suite/scenarios/suite.js'
import { count, optional, required, text, url } from './flags.js'

export const suiteFlags = {
  suite: optional('DIR', 'the folder with suite.yaml; by default this one, or else ./suite', text),
  postgres: optional(
    'URL',
    'a test server on which to clone databases, instead of the embedded one',
    url(/^postgres(ql)?:\/\//, 'postgres://user@127.0.0.1:5432/postgres'),
  ),
  redis: optional('URL', 'also keep the simulated time in this Redis', url(/^rediss?:\/\//, 'redis://127.0.0.1:6379')),
  parallel: required('N', 'how many scenarios run at once', count(1, 64), String(Math.min(4, availableParallelism()))),
}

export const archiveFlags = {
  archive: optional('DIR', "where checks are kept; by default .understudy/history in the suite's folder", text),
}

/** The folder that was given, or that of the file that was, or else this one or `suite` below it. */
export function suiteFolder(given: string | undefined): string {
  const folders = given === undefined ? ['.', 'suite'] : [given.replace(/(^|\/)suite\.yaml$/, '$1') || '.']
  const folder = folders.find((each) => existsSync(join(each, SUITE_FILE)))
  if (folder) return folder
  throw new UsageError(
    `There is no ${folders.map((each) => join(each, SUITE_FILE)).join(' or ')}. Give its folder with --suite, or try "understudy example ledger".`,
  )
}
