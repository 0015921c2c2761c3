import { cpSync, existsSync } from 'node:fs'
import { rename } from 'node:fs/promises'
import { join } from 'node:path'
import { startEmbeddedPostgres } from '../../dist/packages/store/embedded/start.js'
import { scratchFolder } from './command.js'

/** Puts an embedded store with no tables into a data folder. Making one takes most of a first start, so a run makes it once. */
export async function addEmptyStore(data: string) {
  const original = join(process.env.TEST_RUN_FOLDER ?? scratchFolder(), 'empty-store')
  if (!existsSync(original)) {
    const made = join(scratchFolder(), 'store')
    await (await startEmbeddedPostgres(made)).close()
    // Another test file may have been quicker.
    await rename(made, original).catch(() => {})
  }
  cpSync(original, join(data, 'store'), { recursive: true })
}
