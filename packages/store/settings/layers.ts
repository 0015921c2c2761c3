import { isDeepStrictEqual } from 'node:util'
import type { Masking } from '../../model/settings/rule.js'
import { MAX_RULES } from '../../model/settings/settings.js'
import { UsageError } from '../../runtime/usage-error.js'

/** Settings by name. Those under `defaults` are named `defaults.ratio` and so on, since each is changed alone. */
export type Layer = Record<string, unknown>
export interface Layers {
  from_file: Layer
  overrides: Layer
}

/**
 * Puts a new version of the config file under the overrides. A setting that changed in the file loses its override,
 * except for rules, waivers and masking, where each side keeps the entries that it added or removed.
 */
export function withFileLayer(old: Layers | undefined, from_file: Layer): Layers {
  const overrides: Layer = {}
  for (const [key, override] of Object.entries(old?.overrides ?? {})) {
    const [was, is] = [old?.from_file[key], from_file[key]]
    if (isDeepStrictEqual(was, is)) overrides[key] = override
    else if (key === 'rules' || key === 'waivers') {
      const list = merged(key, ...([override, was, is] as Versions<unknown[]>))
      if (!isDeepStrictEqual(list, is ?? [])) overrides[key] = list
    } else if (key === 'masking') {
      const [own, before, now] = [override, was, is] as Versions<Masking>
      const add = merged('masking.add', own.add, before?.add, now?.add)
      const exempt = merged('masking.exempt', own.exempt, before?.exempt, now?.exempt)
      if (!isDeepStrictEqual([add, exempt], [now?.add ?? [], now?.exempt ?? []])) overrides[key] = { add, exempt }
    }
  }
  return { from_file, overrides }
}

type Versions<T> = [override: T, oldFile: T | undefined, newFile: T | undefined]

/** A three-way merge: the new file's entries, less those that the override removed, and then those that it added. */
function merged<T>(name: string, ...[override, oldFile = [], newFile = []]: Versions<T[]>): T[] {
  const [inOverride, inOld, inNew] = [memberOf(override), memberOf(oldFile), memberOf(newFile)]
  const list = [
    ...newFile.filter((entry) => inOverride(entry) || !inOld(entry)),
    ...override.filter((entry) => !inOld(entry) && !inNew(entry)),
  ]
  if (list.length <= MAX_RULES) return list
  throw new UsageError(
    `${name} would hold ${list.length} entries with those added through the admin API; the limit is ${MAX_RULES}.`,
  )
}

/** The store gives an object's keys back in an order of its own, so entries are compared with their keys sorted. */
function memberOf(list: unknown[]): (entry: unknown) => boolean {
  const textOf = (entry: unknown): string =>
    JSON.stringify(entry, (_, value) =>
      value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value,
    )
  const texts = new Set(list.map(textOf))
  return (entry) => texts.has(textOf(entry))
}
