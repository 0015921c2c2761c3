import { existsSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { adminClient } from './admin-client.js'
import { type RunOptions, scratchFolder, start } from './command.js'
import { addEmptyStore } from './empty-store.js'

export interface ServeOptions extends RunOptions {
  legacy: string
  candidate: string
  config?: object
  data?: string
  flags?: string[]
}

export function writeConfig(config: object, file = join(scratchFolder(), 'understudy.json')) {
  writeFileSync(file, JSON.stringify(config, null, 2))
  return file
}

/** `understudy serve` on free ports. To have it make its own store, name a `data` folder that does not exist. */
export async function startServe({
  legacy,
  candidate,
  config,
  data = scratchFolder(),
  flags = [],
  ...options
}: ServeOptions) {
  if (existsSync(data) && readdirSync(data).length === 0) await addEmptyStore(data)
  const configFile = config && writeConfig(config)
  const args = [
    'serve',
    '--legacy',
    legacy,
    '--candidate',
    candidate,
    '--port',
    '0',
    '--admin-port',
    '0',
    '--data',
    data,
  ]
  const running = await start([...args, ...(configFile ? ['--config', configFile] : []), ...flags], options)
  return { ...running, data, configFile, api: adminClient(running.admin) }
}
export type Serve = Awaited<ReturnType<typeof startServe>>
