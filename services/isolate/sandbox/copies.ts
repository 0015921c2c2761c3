import fs, { type Stats } from 'node:fs'
import { join } from 'node:path'
import { unlessThrown } from '../../../packages/runtime/unless-thrown.js'

/** The largest file that is copied into memory before the command starts. */
export const MAX_COPY_BYTES = 2 ** 20
const SEARCH_DEPTH = 3
const MAX_SEARCHED = 5000
const NOT_SEARCHED = new Set(['node_modules', '.git'])

export const isRoot = (): boolean => process.getuid?.() === 0

export function mayAccess(path: string, mode: number): boolean {
  return unlessThrown(() => fs.accessSync(path, mode) ?? true) ?? false
}

/** The names in a folder, or none if it cannot be listed. */
export function namesIn(folder: string): string[] {
  return unlessThrown(() => fs.readdirSync(folder)) ?? []
}

/** Gives `copy` the times and permissions of `original`. Only root can give it another owner. */
export function copyAttributes(original: string, stats: Stats, copy: string): void {
  const { R_OK, W_OK, X_OK } = fs.constants
  if (isRoot()) unlessThrown(() => fs.chownSync(copy, stats.uid, stats.gid))
  // The user owns the copy, so the owner gets the rights that the user has to the original.
  const rights = [R_OK, W_OK, X_OK].reduce((all, right) => (mayAccess(original, right) ? all | right : all), 0)
  fs.chmodSync(copy, isRoot() ? stats.mode : (stats.mode & ~0o700) | (rights << 6))
  fs.utimesSync(copy, stats.atime, stats.mtime)
}

/**
 * The folders near `top` that the user may write to, and such files as have another owner or group. An overlay cannot
 * copy what belongs to an id that the user namespace lacks, nor anything under it, so these are copied beforehand.
 */
export function writablePaths(top: string): string[] {
  const found: string[] = []
  const queue = [{ path: top, depth: 0 }]
  for (const { path, depth } of queue) {
    const stats = unlessThrown(() => fs.lstatSync(path))
    const isForeign = stats?.uid !== process.getuid?.() || stats?.gid !== process.getgid?.()
    if ((stats?.isDirectory() || (stats?.isFile() && isForeign)) && mayAccess(path, fs.constants.W_OK)) found.push(path)
    if (!stats?.isDirectory() || depth === SEARCH_DEPTH || queue.length >= MAX_SEARCHED) continue
    for (const name of namesIn(path).slice(0, MAX_SEARCHED / 10))
      if (!NOT_SEARCHED.has(name)) queue.push({ path: join(path, name), depth: depth + 1 })
  }
  return found
}
