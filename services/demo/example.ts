import { cpSync, existsSync, mkdirSync, readdirSync, statSync, symlinkSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { UsageError } from '../../packages/runtime/usage-error.js'

const FILES = ['legacy.js', 'candidate.js', 'database.js', 'start.js', 'fixer.js', 'ledger.sql', 'suite']

/** Makes a project of the built ledger. Its dependencies are links to Understudy's own, so nothing is installed. */
export function writeExample(folder: string): void {
  if (existsSync(folder) && (!statSync(folder).isDirectory() || readdirSync(folder).length > 0)) {
    throw new UsageError(`${folder} exists, and is not an empty folder. Choose another.`)
  }
  const here = (name: string): string => fileURLToPath(new URL(name, import.meta.url))
  mkdirSync(join(folder, 'node_modules', '.bin'), { recursive: true })
  for (const name of FILES) cpSync(here(name), join(folder, name), { recursive: true })
  for (const name of ['pg', 'fastify']) {
    symlinkSync(
      dirname(createRequire(import.meta.url).resolve(`${name}/package.json`)),
      join(folder, 'node_modules', name),
    )
  }
  symlinkSync(here('../cli/main.js'), join(folder, 'node_modules', '.bin', 'understudy'))
  writeFileSync(join(folder, 'package.json'), '{ "private": true, "type": "module" }\n')
  writeFileSync(join(folder, '.gitignore'), 'node_modules\n')
}
