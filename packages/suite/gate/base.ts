import { existsSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, posix } from 'node:path'
import { UsageError } from '../../runtime/usage-error.js'
import { commitOf, git, gitList } from '../git.js'
import { SUITE_FILE, type Suite, type SuiteSettings } from '../scenarios/suite.js'
import { guardedPaths, type SuiteState, suiteStateOf } from './weakening.js'

/** Reads a suite's folder. `fetch` is called with its settings before any other of its files is read. */
export type ReadSuite = (folder: string, fetch?: (settings: SuiteSettings) => void) => Suite

/** A suite as a revision has it, or undefined if it has none there. Throws a `UsageError` if that cannot be told. */
export function suiteStateAt(folder: string, revision: string, read: ReadSuite): SuiteState | undefined {
  const [top, prefix = ''] = git(folder, ['rev-parse', '--show-toplevel', '--show-prefix'])?.split('\n') ?? []
  if (!top) throw new UsageError('the suite is in no git repository, or git is not installed')
  const commit = commitOf(top, revision)
  if (!commit) throw new UsageError(`git knows no commit ${revision}. In a shallow clone, fetch it first`)
  const scratch = mkdtempSync(join(tmpdir(), 'understudy-base-'))
  const index = join(scratch, 'index')
  const tree = join(scratch, 'tree/')

  // Unlike `git archive`, this leaves out nothing that an attribute marks.
  function fetch(paths: string[]): void {
    const absolute = paths.find(posix.isAbsolute)
    if (absolute) throw new UsageError(`${absolute} is an absolute path, so no revision holds it`)
    const files = gitList(top as string, ['ls-files', '-z', '--', ...paths.map((path) => posix.join(prefix, path))], {
      index,
    })
    const done =
      files &&
      git(top as string, ['checkout-index', '--force', `--prefix=${tree}`, '-z', '--stdin'], {
        index,
        input: files.join('\0'),
      })
    if (done === undefined)
      throw new UsageError(`git cannot give the suite's files at ${revision}. All must be inside the repository`)
  }

  try {
    if (git(top, ['read-tree', commit], { index }) === undefined) throw new UsageError(`git cannot read ${revision}`)
    fetch([SUITE_FILE, 'scenarios', 'baselines'])
    if (!existsSync(join(tree, prefix, SUITE_FILE))) return undefined
    const named = (settings: SuiteSettings): string[] => [
      SUITE_FILE,
      ...guardedPaths(settings),
      ...(settings.database?.setup ?? []),
      settings.contract?.openapi ?? SUITE_FILE,
    ]
    return suiteStateOf(read(join(tree, prefix), (settings) => fetch(named(settings))))
  } catch (error) {
    throw error instanceof UsageError ? new UsageError(error.message.replaceAll(tree, `${revision}:`)) : error
  } finally {
    rmSync(scratch, { recursive: true, force: true })
  }
}
