import { statSync } from 'node:fs'
import { join, posix } from 'node:path'
import { commitOf, git, gitList } from '../git.js'
import { digestOf, SUITE_FILE, type Suite } from '../scenarios/suite.js'
import type { CodeVersion } from './archive.js'

/**
 * Which code is about to be checked: `candidate.sources`, or else all of the repository but the suite's own files.
 * Undefined outside a repository, and before its first commit.
 */
export function codeVersionOf({ folder, settings }: Suite): CodeVersion | undefined {
  const [top, prefix = ''] = git(folder, ['rev-parse', '--show-toplevel', '--show-prefix'])?.split('\n') ?? []
  const commit = top && commitOf(top, 'HEAD')
  if (!top || !commit) return undefined
  const inRepository = (path: string): string => posix.join(prefix, path)
  const paths = ['--', ...(settings.candidate?.sources ?? []).map(inRepository)]
  const own = [SUITE_FILE, 'scenarios/', 'baselines/'].map(inRepository)
  const isCode = (file: string): boolean => !own.some((path) => file.startsWith(path)) && !file.endsWith('.parquet')
  const list = (...args: string[]): string[] => gitList(top, [...args, ...paths]) ?? []

  const blobs = new Map(
    list('ls-tree', '-r', '-z', commit).map((line) => [line.slice(line.indexOf('\t') + 1), line.split(/[ \t]/)[2]]),
  )
  const changed = [
    ...list('diff', '--name-only', '--no-renames', '-z', commit),
    ...list('ls-files', '-z', '--others', '--exclude-standard'),
  ].filter(isCode)
  const present = changed.filter((file) => statSync(join(top, file), { throwIfNoEntry: false })?.isFile())
  const hashes = git(top, ['hash-object', '--stdin-paths'], { input: present.join('\n') })?.split('\n') ?? []
  for (const file of changed) blobs.delete(file)
  for (const [i, file] of present.entries()) blobs.set(file, hashes[i])
  const files = Object.fromEntries([...blobs].filter(([file]) => isCode(file)))
  return { commit, dirty: changed.length > 0, code: digestOf([files, settings.candidate]), at: new Date() }
}
