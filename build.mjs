// Compiles the source into dist/, with the SQL and YAML files that it reads at run time, and bundles the console.
import { spawnSync } from 'node:child_process'
import { chmodSync, cpSync, rmSync, statSync } from 'node:fs'
import { build } from 'vite'

rmSync('dist', { recursive: true, force: true })
const { status } = spawnSync('tsc', { stdio: 'inherit', shell: true })
const filter = (path) => statSync(path).isDirectory() || /\.(sql|yaml)$/.test(path)
for (const folder of ['packages', 'services']) cpSync(folder, `dist/${folder}`, { recursive: true, filter })
chmodSync('dist/services/cli/main.js', 0o755)
await build({
  root: 'admin-ui',
  logLevel: 'warn',
  // The content security policy allows no inlined asset. "use client" means nothing without a server.
  build: {
    outDir: '../dist/admin-ui',
    emptyOutDir: true,
    assetsInlineLimit: 0,
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
})
process.exitCode = status ?? 1
