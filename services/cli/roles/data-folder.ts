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
import { isDiskFull } from '../../../packages/store/embedded/reserve.js'
import type { LockedFolder } from '../../../packages/store/embedded/supervisor.js'

/** How long a killed process's lock stands, and how long one that is stopping is waited for. */
const STALE_MS = 5000
const SOCKET = 'holder'

export interface DataFolder extends LockedFolder {
  /** The secret kept under `name`, made on first use. It is written again if the folder has to be made anew. */
  secret(name: string): Promise<{ value: string; file: string }>
  close(): Promise<void>
}

/** Takes the folder for this process alone: two embedded stores on one folder would destroy it. */
export async function openDataFolder(given: string): Promise<DataFolder> {
  const path = resolve(given)
  const secrets = new Map<string, string>()
  let held: Lock | undefined

  async function writeUnlessPresent(name: string, value: string): Promise<void> {
    const file = join(path, name)
    if (existsSync(file)) return
    // A kill must not leave an empty secret behind.
    await writeFile(`${file}.new`, `${value}\n`, { mode: 0o600 })
    await rename(`${file}.new`, file)
  }

  function explain({ code }: NodeJS.ErrnoException): never {
    if (code === 'ELOCKED')
      throw new UsageError(`${given} is in use by another Understudy. Stop it, or choose another --data.`)
    throw new UsageError(`Cannot write to the folder ${given} (${code}). Choose another --data.`)
  }

  async function close(): Promise<void> {
    await held?.release()
    held = undefined
  }

  async function lock(): Promise<void> {
    if (held?.isOurs()) return
    await close()
    try {
      const made = await mkdir(path, { recursive: true, mode: 0o700 })
      if (made) await writeFile(join(path, '.gitignore'), '*\n')
      held = await take(path)
      for (const [name, value] of secrets) await writeUnlessPresent(name, value)
    } catch (error) {
      await close()
      explain(error as Error)
    }
  }

  await lock().catch((error) => {
    // The store waits for room, and takes the lock then.
    if (!isDiskFull(error.message) || !existsSync(join(path, 'store'))) throw error
  })
  return {
    path,
    isLocked: () => held?.isOurs() ?? false,
    lock,
    async secret(name) {
      await writeUnlessPresent(name, randomBytes(24).toString('hex')).catch(explain)
      const value = (await readFile(join(path, name), 'utf8')).trim()
      secrets.set(name, value)
      return { value, file: join(given, name) }
    },
    close,
  }
}

interface Lock {
  /** False once it was removed or taken, or could not be renewed. */
  isOurs(): boolean
  release(): Promise<void>
}

/**
 * The lock goes stale when its holder is merely frozen or suspended. So the holder also listens on a socket in the
 * folder, for which the kernel answers as long as the process exists. The lock alone reaches other machines.
 */
async function take(path: string): Promise<Lock> {
  const deadline = Date.now() + STALE_MS
  while (await isHeld(path)) {
    if (Date.now() > deadline) throw Object.assign(new Error('held'), { code: 'ELOCKED' })
    await sleep(STALE_MS / 20)
  }
  let isOurs = true
  const release = await lockfile.lock(path, {
    lockfilePath: join(path, 'lock'),
    stale: STALE_MS,
    update: 1000,
    retries: { retries: 14, factor: 1, minTimeout: STALE_MS / 10 },
    onCompromised() {
      isOurs = false
    },
  })
  const server = createServer((socket) => socket.destroy()).unref()
  const removeSocket = (): Promise<void> => rm(join(path, SOCKET), { force: true }).catch(() => {})
  await removeSocket()
  // Some shared file systems hold no sockets.
  await atSocket(path, (address) => once(server.listen(address), 'listening')).catch(() => {})
  return {
    isOurs: () => isOurs,
    async release() {
      server.close()
      if (!isOurs) return
      await removeSocket()
      // A lock that cannot be removed goes stale.
      await release().catch(() => {})
    },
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
  await symlink(path, link)
  return use(join(link, SOCKET)).finally(() => rm(link))
}
