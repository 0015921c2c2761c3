import { randomBytes } from 'node:crypto'
import { existsSync } from 'node:fs'
import { mkdir, readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import lockfile from 'proper-lockfile'
import { UsageError } from '../../packages/model/usage-error.js'

/** How long a killed process's lock stands. */
const STALE_MS = 5000

export interface DataFolder {
  storeFolder: string
  /** The secret kept under `name`, made on first use. */
  secret(name: string): Promise<{ value: string; file: string }>
  close(): Promise<void>
}

/** Takes the folder for this process alone: two embedded stores on one folder would destroy it. */
export async function openDataFolder(path: string): Promise<DataFolder> {
  let release: () => Promise<void>
  try {
    const made = await mkdir(path, { recursive: true, mode: 0o700 })
    if (made) await writeFile(join(path, '.gitignore'), '*\n')
    const retries = { retries: 14, factor: 1, minTimeout: STALE_MS / 10 }
    release = await lockfile.lock(path, { lockfilePath: join(path, 'lock'), stale: STALE_MS, update: 1000, retries })
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException
    if (code === 'ELOCKED')
      throw new UsageError(`${path} is in use by another Understudy. Stop it, or choose another --data.`)
    throw new UsageError(`Cannot write to the folder ${path} (${code}). Choose another --data.`)
  }
  return {
    storeFolder: join(path, 'store'),
    async secret(name) {
      const file = join(path, name)
      if (!existsSync(file)) await writeFile(file, `${randomBytes(24).toString('hex')}\n`, { mode: 0o600 })
      return { value: (await readFile(file, 'utf8')).trim(), file }
    },
    close: release,
  }
}
