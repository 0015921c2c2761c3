import { readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, it } from 'vitest'
import { ROOT } from './harness/command.js'

const read = (file: string) => readFileSync(join(ROOT, file), 'utf8')
const layers = [...read('docs/internals/layout.md').matchAll(/^\| `([\w/-]+)`/gm)].flatMap(([, folder]) =>
  /^(admin-ui|services\/|packages\/)/.test(folder) ? folder : [],
)
const layerOf = (file: string) => layers.findIndex((folder) => file.startsWith(`${folder}/`))
const sources = ['admin-ui', 'services', 'packages']
  .flatMap((top) => readdirSync(join(ROOT, top), { recursive: true }).map((file) => join(top, String(file))))
  .filter((file) => /(?<!\.test)\.tsx?$/.test(file))

it('every source file is in a folder that the docs list, and imports only from there or further down', () => {
  const upwards = sources.flatMap((file) =>
    [...read(file).matchAll(/(?:from |import\()'(\.[^']+)'/g)]
      .map(([, target]) => join(dirname(file), target))
      .filter((target) => !target.endsWith('.md?raw') && layerOf(target) < layerOf(file))
      .map((target) => `${file} imports ${target}`),
  )
  expect(sources.length).toBeGreaterThan(100)
  expect([sources.filter((file) => layerOf(file) < 0), upwards]).toEqual([[], []])
})
