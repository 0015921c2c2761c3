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

/** The source files that each one imports, types included. */
const imports = new Map(
  sources.map((file) => [
    file,
    [...read(file).matchAll(/(?:from |import\(|import )'(\.[^']+?)(?:\.js)?'/g)].flatMap(([, path]) =>
      ['.ts', '.tsx'].map((ending) => join(dirname(file), path + ending)).filter((target) => sources.includes(target)),
    ),
  ]),
)
const importsWhere = (isWrong: (file: string, target: string) => boolean) =>
  [...imports].flatMap(([file, targets]) =>
    targets.filter((target) => isWrong(file, target)).map((target) => `${file} imports ${target}`),
  )

it('every source file is in a folder that the docs list, and imports only from there or further down', () => {
  expect(importsWhere(() => true).length).toBeGreaterThan(1000)
  expect(sources.filter((file) => layerOf(file) < 0)).toEqual([])
  expect(importsWhere((file, target) => layerOf(target) < layerOf(file))).toEqual([])
})

it('no imports go in a circle', () => {
  const circles: string[] = []
  const visited = new Set<string>()
  function visit(file: string, path: string[]) {
    if (path.includes(file)) circles.push([...path.slice(path.indexOf(file)), file].join(' > '))
    if (visited.has(file)) return
    visited.add(file)
    for (const target of imports.get(file)) visit(target, [...path, file])
  }
  for (const file of sources) visit(file, [])
  expect(circles).toEqual([])
})

it('a package that has an index.ts is imported through it', () => {
  const indexOf = (file: string) => `${layers[layerOf(file)]}/index.ts`
  const bypassesIndex = (file: string, target: string) =>
    indexOf(file) !== indexOf(target) && imports.has(indexOf(target)) && target !== indexOf(target)
  expect(importsWhere(bypassesIndex)).toEqual([])
})
