// What the script that makes the fixtures shares with the tests that open them.
import { execFileSync } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import type { AdminClient } from '../harness/admin-client.js'
import { launch, type RunOptions, run } from '../harness/command.js'

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url))
export const fixture = (name: string) => here(`fixtures/${name}`)
export const BANK = here('bank.mjs')

/** Of these, the release masks only `email` by default. */
export const PERSONAL_FIELDS = [
  'account_number',
  'address',
  'birth_date',
  'client_ip',
  'email',
  'full_name',
  'iban',
  'mobile',
  'password_digest',
]

export const CLUSTER_CONFIG = {
  apis: [
    { name: 'GET /customers/:id' },
    { name: 'GET /quotes/:id', cutover: { share: 1, compare: true, override: 'Proven in staging' } },
    { name: 'GET /status', mode: 'off' },
    { name: 'POST /search', mode: 'read' },
    { name: 'POST /customers', mode: 'write' },
    { name: 'POST /purges', mode: 'write' },
  ],
}

export async function startBank(env: RunOptions['env'] = {}) {
  const running = launch([], { env, program: [process.execPath, BANK] })
  return { ...running, url: (await running.printed(/http:\S+/))[0] }
}

/** The variables under which a process takes the present for the time `at`. */
export function clockAt(at: number) {
  return { NODE_OPTIONS: `--import=${new URL('clock.mjs', import.meta.url)}`, CLOCK_BEHIND_MS: `${Date.now() - at}` }
}

/** Runs a command with `--json`, and gives what it printed with its exit code. */
export async function runJson(args: string[], options?: RunOptions) {
  const { code, stdout, stderr } = await run([...args, '--json'], options)
  if (!stdout) throw new Error(stderr)
  return { code, ...JSON.parse(stdout) }
}

/** Commits all of `folder`, in a repository that is made if there is none. Gives the commit. */
export function commitAll(folder: string) {
  const settings = ['-c', 'user.name=test', '-c', 'user.email=test@localhost', '-c', 'commit.gpgsign=false']
  const git = (...args: string[]) => execFileSync('git', [...settings, ...args], { cwd: folder, encoding: 'utf8' })
  git('-c', 'init.defaultBranch=main', 'init', '-q')
  git('add', '-A')
  git('commit', '-q', '--allow-empty', '-m', 'A change')
  return git('rev-parse', 'HEAD').trim()
}

export async function countsByApi(admin: AdminClient) {
  return Object.fromEntries((await admin.apis()).map(({ name, counts, reasons }) => [name, { counts, reasons }]))
}

/** `value` as JSON would hold it, with bytes as Latin-1 text. */
export function plainData(value: unknown) {
  const text = JSON.stringify(value, (_, each) =>
    each?.type === 'Buffer' ? Buffer.from(each).toString('latin1') : each,
  )
  return JSON.parse(text)
}
