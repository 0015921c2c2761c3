import { existsSync } from 'node:fs'
import { rename, rm } from 'node:fs/promises'
import { type Running, startThread } from '../../runtime/thread.js'

const THREAD = new URL('thread.js', import.meta.url)

/**
 * Runs PGlite on a thread of its own, behind a Unix socket in a private folder. With no `folder`, nothing is kept.
 * Its connections take turns, a transaction at a time.
 */
export async function startEmbeddedPostgres(folder?: string): Promise<Running> {
  if (folder && !existsSync(folder)) {
    // A first start that is cut short must not leave half a database behind.
    const draft = `${folder}.new`
    await rm(draft, { recursive: true, force: true })
    await (await startThread(THREAD, draft)).close()
    await rename(draft, folder)
  }
  return startThread(THREAD, folder)
}
