import { execFileSync } from 'node:child_process'
import { existsSync, mkdirSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { chosenVersions, VERSIONS, VERSIONS_FOLDER } from './versions.js'

mkdirSync(VERSIONS_FOLDER, { recursive: true })
for (const name of chosenVersions()) {
  // An installation cannot be moved, so a file marks it as finished.
  const folder = join(realpathSync(VERSIONS_FOLDER), name)
  const finished = join(folder, 'finished')
  if (existsSync(finished)) continue
  rmSync(folder, { recursive: true, force: true })
  const options = ['--yes', '--quiet', '--prefix', folder, '--channel', 'conda-forge']
  execFileSync('micromamba', ['create', ...options, ...(VERSIONS[name]?.packages ?? [])], { stdio: 'inherit' })
  writeFileSync(finished, '')
}
