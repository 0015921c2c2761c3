import { existsSync } from 'node:fs'
import { mkdtemp, rename, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { startThread, type Thread, type ThreadOptions } from '../../runtime/thread.js'

const THREAD = new URL('thread.js', import.meta.url)

export interface EmbeddedOptions extends Pick<ThreadOptions, 'onFailure'> {
  /** Whether to vacuum and checkpoint as it runs. That changes where rows go, and so the order of an unsorted query. */
  vacuum?: boolean
}

export interface EmbeddedStart {
  folder?: string
  socketFolder: string
  vacuum?: boolean
  /** Whether the thread ends when the server can no longer use its files. */
  supervised: boolean
}

/**
 * Runs PGlite on a thread of its own, behind a Unix socket in a private folder. With no `folder`, nothing is kept.
 * Its connections take turns, a transaction at a time.
 */
export async function startEmbeddedPostgres(folder?: string, options: EmbeddedOptions = {}): Promise<Thread> {
  if (folder && !existsSync(folder)) {
    // A first start that is cut short must not leave half a database behind.
    const draft = `${folder}.new`
    await remove(draft)
    try {
      await (await startServer(draft, options)).close()
      await rename(draft, folder)
    } finally {
      await remove(draft)
    }
  }
  return startServer(folder, options)
}

async function startServer(folder: string | undefined, { vacuum, onFailure }: EmbeddedOptions): Promise<Thread> {
  const socketFolder = await mkdtemp(join(tmpdir(), 'understudy-'))
  const start: EmbeddedStart = { folder, socketFolder, vacuum, supervised: onFailure !== undefined }
  const { url, close, kill } = await startThread(THREAD, start, { onFailure }).catch(async (error) => {
    await remove(socketFolder)
    throw error
  })
  return {
    url,
    close: () => close().then(() => remove(socketFolder)),
    kill: () => kill().then(() => remove(socketFolder)),
  }
}

function remove(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true })
}
