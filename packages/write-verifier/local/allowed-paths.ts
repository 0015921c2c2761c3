import { basename, resolve } from 'node:path'
import { isWithin } from '../../runtime/paths.js'

const allowed = new Set<string>()

/** Lets a process that rehearses use these files, folders, scripts and programs. */
export function allowPaths(paths: string[]): void {
  for (const path of paths) allowed.add(path).add(resolve(path))
}

/** Whether `path` was allowed by its file name, by its path, or by a folder that holds it. */
export function isAllowedPath(path: string): boolean {
  if (!path) return false
  const full = resolve(path)
  return allowed.has(basename(path)) || [...allowed].some((each) => isWithin(full, each))
}
