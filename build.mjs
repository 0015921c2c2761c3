// Compiles the source into dist/, with the SQL and YAML files that it reads at run time.
import { spawnSync } from 'node:child_process'
import { chmodSync, cpSync, rmSync, statSync } from 'node:fs'

rmSync('dist', { recursive: true, force: true })
const { status } = spawnSync('tsc', { stdio: 'inherit', shell: true })
const filter = (path) => statSync(path).isDirectory() || /\.(sql|yaml)$/.test(path)
for (const folder of ['packages', 'services']) cpSync(folder, `dist/${folder}`, { recursive: true, filter })
chmodSync('dist/services/cli/main.js', 0o755)
process.exitCode = status ?? 1
