import { execFileSync } from 'node:child_process'

/** What git prints, or undefined if it fails or is not installed. Replace refs could put any tree under a commit's name. */
export function git(
  cwd: string,
  args: string[],
  { input, index }: { input?: string; index?: string } = {},
): string | undefined {
  try {
    return execFileSync('git', ['--no-replace-objects', '--literal-pathspecs', ...args], {
      cwd,
      input,
      env: { ...process.env, ...(index && { GIT_INDEX_FILE: index }) },
      encoding: 'utf8',
      maxBuffer: 2 ** 29,
      stdio: 'pipe',
    })
  } catch {
    return undefined
  }
}

/** The entries that a command prints under `-z`. */
export function gitList(...call: Parameters<typeof git>): string[] | undefined {
  return git(...call)
    ?.split('\0')
    .filter(Boolean)
}

/** The full hash of a revision, or undefined if git does not know it. */
export function commitOf(cwd: string, revision: string): string | undefined {
  return git(cwd, ['rev-parse', '--verify', '--quiet', '--end-of-options', `${revision}^{commit}`])?.trim()
}
