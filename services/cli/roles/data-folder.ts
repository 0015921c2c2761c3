import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { mkdir, readFile, rename, rm, symlink, writeFile } from 'node:fs/promises'
import { connect, createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import lockfile from 'proper-lockfile'
import { UsageError } from '../../../packages/runtime/usage-error.js'

/** How long a killed process's lock stands, and how long one that is stopping is waited for. */
const STALE_MS = 5000
const SOCKET = 'holder'

export interface DataFolder {
  storeFolder: string
  /** The secret kept under `name`, made on first use. */
  secret(name: string): Promise<{ value: string; file: string }>
  close(): Promise<void>
}

/** Takes the folder for this process alone: two embedded stores on one folder would destroy it. */
export async function openDataFolder(path: string): Promise<DataFolder> {
  let close: () => Promise<void>
  try {
    const made = await mkdir(path, { recursive: true, mode: 0o700 })
    if (made) await writeFile(join(path, '.gitignore'), '*\n')
    close = await take(path)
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
      if (!existsSync(file)) {
        // A kill must not leave an empty secret behind.
        await writeFile(`${file}.new`, `${randomBytes(24).toString('hex')}\n`, { mode: 0o600 })
        await rename(`${file}.new`, file)
      }
      return { value: (await readFile(file, 'utf8')).trim(), file }
    },
    close,
  }
}

/**
 * The lock goes stale when its holder is merely frozen or suspended. So the holder also listens on a socket in the
 * folder, for which the kernel answers as long as the process exists. The lock alone reaches other machines.
 */
async function take(path: string): Promise<() => Promise<void>> {
  const deadline = Date.now() + STALE_MS
  while (await isHeld(path)) {
    if (Date.now() > deadline) throw Object.assign(new Error('held'), { code: 'ELOCKED' })
    await sleep(STALE_MS / 20)
  }
  const release = await lockfile.lock(path, {
    lockfilePath: join(path, 'lock'),
    stale: STALE_MS,
    update: 1000,
    retries: { retries: 14, factor: 1, minTimeout: STALE_MS / 10 },
    onCompromised() {
      // Even a clean close would write to a store that is now someone else's.
      console.error(`understudy: the lock on ${path} was taken or removed, so this process ends at once.`)
      process.exit(1)
    },
  })
  const server = createServer((socket) => socket.destroy()).unref()
  await rm(join(path, SOCKET), { force: true })
  // Some shared file systems hold no sockets.
  await atSocket(path, (address) => once(server.listen(address), 'listening')).catch(() => {})
  return async () => {
    server.close()
    await rm(join(path, SOCKET), { force: true })
    await release()
  }
}

function isHeld(path: string): Promise<boolean> {
  return atSocket(path, async (address) => {
    const socket = connect(address)
    await once(socket, 'connect')
    socket.destroy()
    return true
    // A frozen holder's backlog can fill up.
  }).catch(({ code }) => code === 'EAGAIN')
}

/** A socket's address holds about a hundred bytes, so the folder is reached through a short link. */
async function atSocket<T>(path: string, use: (address: string) => Promise<T>): Promise<T> {
  const link = join(tmpdir(), `understudy-${randomBytes(8).toString('hex')}`)
  await symlink(resolve(path), link)
  return use(join(link, SOCKET)).finally(() => rm(link))
}
