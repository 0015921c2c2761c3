import { sqlError } from '../../../packages/database/postgres/errors.js'
import type { Run } from '../../../packages/database/run.js'
import { isGuarded } from '../../../packages/rehearsal/postgres/classify.js'

/**
 * What a client has set for its session, by lower-case name. The proxy keeps these itself, since every transaction on
 * the server is rolled back and a client's statements run on more than one connection.
 */
export type Settings = ReadonlyMap<string, string>

/** The client's wish for read-only transactions. The proxy acts on it, and the server's own value stays on. */
export const READ_ONLY = 'default_transaction_read_only'

/** `on` or `off` for a Boolean in any of PostgreSQL's spellings, and otherwise undefined. */
export function switchValue(text: string): 'on' | 'off' | undefined {
  if (/^(on|1|t(r(ue?)?)?|y(es?)?)$/i.test(text)) return 'on'
  return /^(off?|0|f(a(l(se?)?)?)?|no?)$/i.test(text) ? 'off' : undefined
}

/** The settings in a startup packet, including the `-c` switches in its `options`. */
export function startupSettings(given: Settings): Settings {
  const { options = '', ...rest } = Object.fromEntries(given)
  const words = (options.match(/(\\.|\S)+/g) ?? []).map((word) => word.replace(/\\(.)/g, '$1'))
  const switches = words
    .filter((word) => word !== '-c')
    .map((word) => {
      const [, name, value] = /^(?:-c|--)?([^-=][^=]*)=(.*)$/s.exec(word) ?? []
      if (!name) throw sqlError('0A000', 'the proxy takes only "-c name=value" in options')
      return [name.replaceAll('-', '_'), value as string] as const
    })
  const settings = new Map([...switches, ...Object.entries(rest)].map(([name, value]) => [name.toLowerCase(), value]))
  if (!/^'?(utf-?8|unicode|sql_ascii)'?$/i.test(settings.get('client_encoding') ?? 'utf8')) {
    throw sqlError('0A000', 'the proxy speaks only the client encoding UTF8')
  }
  const kept = new Map([...settings].filter(([name]) => !isGuarded(name)))
  return switchValue(settings.get(READ_ONLY) ?? '') === 'on' ? kept.set(READ_ONLY, 'on') : kept
}

/** The names of the settings whose values differ. */
export function differing(one: Settings, other: Settings): string[] {
  if (one === other) return []
  return [...new Set([...one.keys(), ...other.keys()])].filter((name) => one.get(name) !== other.get(name))
}

/** Gives each of `names` its value in `settings`, or else its default. Guarded settings never reach the server. */
export function applySettings(run: Run, wanted: string[], settings: Settings, local: boolean): Promise<unknown> {
  const names = wanted.filter((name) => !isGuarded(name))
  const calls = names.map((_, i) => `pg_catalog.set_config($${2 * i + 1}, $${2 * i + 2}, ${local})`)
  const params = names.flatMap((name) => [name, settings.get(name)])
  return run(`SELECT ${calls.join()}`, params)
}

export async function readSettings(run: Run, names: string[]): Promise<Settings> {
  const [values = []] = await run(`SELECT ${names.map((_, i) => `pg_catalog.current_setting($${i + 1}, true)`)}`, names)
  return new Map(names.flatMap((name, i) => (typeof values[i] === 'string' ? [[name, values[i]]] : [])))
}
