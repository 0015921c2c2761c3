import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

/** A real file system of `mib` MiB that only programs started through `enter` see at `path`. */
export async function mountSmallDisk(mib: number) {
  const path = mkdtempSync(join(tmpdir(), 'understudy-disk-'))
  // `cat` ends with this process, and the mount with it.
  const script = `mount -t tmpfs -o size=${mib}m tmpfs "$0" && echo mounted && exec cat`
  const holder = spawn('unshare', ['-rm', 'sh', '-c', script, path], { stdio: ['pipe', 'pipe', 'inherit'] })
  await once(holder.stdout, 'data')
  const enter = ['nsenter', `--target=${holder.pid}`, '--user', '--mount', '--preserve-credentials']
  const reach = (name: string) => join(`/proc/${holder.pid}/root`, path, name)
  return {
    path,
    enter,
    /** Where this process finds a file of the disk. */
    reach,
    run: (...command: string[]) => execFileSync(enter[0] as string, [...enter.slice(1), ...command]),
    fill() {
      try {
        writeFileSync(reach('filler'), Buffer.alloc(mib * 2 ** 20), { flag: 'a' })
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== 'ENOSPC') throw error
      }
    },
    free: () => rmSync(reach('filler'), { force: true }),
    async close() {
      holder.stdin.end()
      await once(holder, 'exit')
      rmSync(path, { recursive: true })
    },
  }
}
export type SmallDisk = Awaited<ReturnType<typeof mountSmallDisk>>
