import { join, sep } from 'node:path'

/** Whether `path` is `folder` or lies under it. */
export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(join(folder, sep))
}
