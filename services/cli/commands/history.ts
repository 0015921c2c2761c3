import { join } from 'node:path'
import { paragraph, type Section, tableOr } from '../../../packages/report/document.js'
import { renderText } from '../../../packages/report/formats/text.js'
import { counted } from '../../../packages/report/wording.js'
import { UsageError } from '../../../packages/runtime/usage-error.js'
import { commitOf, git } from '../../../packages/suite/git.js'
import { listChecks } from '../../../packages/suite/history/archive.js'
import { CLASSES, classify } from '../../../packages/suite/history/classify.js'
import { resultFlags } from '../files/results.js'
import { defineCommand } from '../flags/flags.js'
import { archiveFlags, suiteFlags, suiteFolder } from '../flags/suite.js'

const MAX_SHOWN = 100
const short = (commit = ''): string => commit.slice(0, 10)

const SUMMARY = 'class each case between two checked commits, or with none list the archive'
const FLAGS = { suite: suiteFlags.suite, ...archiveFlags, json: resultFlags.json }

export default defineCommand('history', SUMMARY, FLAGS, async (flags, range?: string, last = '') => {
  const folder = flags.archive && !flags.suite ? '.' : suiteFolder(flags.suite)
  const archive = flags.archive ?? join(folder, '.understudy', 'history')
  const checks = listChecks(archive)
  const print = (data: object, title: string, sections: Section[]): void =>
    console.log(flags.json ? JSON.stringify(data, null, 2) : renderText({ title, sections }).trimEnd())
  if (checks.size === 0)
    throw new UsageError(`${archive} holds no check. "understudy check" adds one, in a git repository with a commit.`)
  if (range === undefined) {
    const commits = Array.from(checks, ([commit, files]) => ({
      commit,
      checks: files.length,
      at: new Date(files.at(-1)?.at ?? 0).toISOString(),
      dirty: files.some(({ dirty }) => dirty),
    }))
    const rows = commits
      .sort((a, b) => (a.at < b.at ? -1 : 1))
      .map(({ commit, at, dirty, checks: count }) => [short(commit), count, at, dirty ? 'uncommitted changes' : ''])
    return print({ commits }, `Archive ${archive}`, [
      { title: counted(rows.length, 'commit'), blocks: [tableOr('', ['Commit', 'Checks', 'Latest', ''], rows)] },
    ])
  }

  const [first = '', second] = range.split(/\.{2,3}/)
  const [from, to] = [first, second || last].map((revision) => {
    // A commit that was rebased away, or that a shallow clone lacks, may still be in the archive.
    const alike = [...checks.keys()].filter(
      (commit) => revision.length >= 7 && commit.startsWith(revision.toLowerCase()),
    )
    const commit = commitOf(folder, revision) ?? (alike.length === 1 ? alike[0] : undefined)
    if (commit && checks.has(commit)) return commit
    throw new UsageError(
      commit
        ? `${revision} (${short(commit)}) was never checked. "understudy history" lists the commits that were.`
        : `git knows no commit ${revision}.`,
    )
  }) as [string, string]
  const path =
    git(folder, ['rev-list', '--reverse', '--topo-order', '--ancestry-path', `${from}..${to}`])?.split('\n') ?? []
  const between = path.filter((commit) => commit !== to)
  const { counts, changes } = await classify(checks, from, to, between)
  const dirty = [from, to].filter((commit) => checks.get(commit)?.[0]?.dirty)
  process.exitCode = counts.drifted + counts.unstable > 0 ? 1 : 0
  const worst = changes.toSorted((a, b) => CLASSES.indexOf(a.class) - CLASSES.indexOf(b.class)).slice(0, MAX_SHOWN)
  const rows = worst.map((change) => [
    change.class,
    change.scenario,
    change.step,
    short(change.firstChanged),
    change.ms.map((ms) => ms ?? '-').join(' → '),
  ])
  const notes = [
    CLASSES.map((name) => `${counts[name]} ${name}`).join(', '),
    ...dirty.map((commit) => `${short(commit)} was only checked with uncommitted changes.`),
  ]
  print({ from, to, dirty, counts, changes }, `History from ${short(from)} to ${short(to)}`, [
    {
      title: changes.length > MAX_SHOWN ? `The first ${MAX_SHOWN} changes; --json lists all` : 'Changes',
      blocks: [tableOr('None.', ['Class', 'Scenario', 'Step', 'First changed', 'ms'], rows)],
    },
    { title: 'Cases', blocks: notes.map((text) => paragraph(text)) },
  ])
})
  .argument('[FROM]', 'a git revision, or FROM..TO')
  .argument('[TO]', 'a later one', 'HEAD')
