import { spawnSync } from 'node:child_process'
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { expect, it, onTestFinished } from 'vitest'
import { ROOT } from './harness/command.js'

const docs = readdirSync(join(ROOT, 'docs'), { recursive: true })
  .map((file) => join('docs', String(file)))
  .filter((file) => file.endsWith('.md'))

const proseOf = (page: string) => readFileSync(join(ROOT, page), 'utf8').replace(/^ *```[\s\S]*?^ *```/gm, '')
const anchorsOf = (page: string) =>
  [...proseOf(page).matchAll(/^#+ (.+)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  )
const linksOf = (page: string) =>
  [...proseOf(page).matchAll(/\]\((?!\w+:)([^)#]*)(?:#([^)]+))?\)/g)].map(([, path, anchor]) => ({
    page,
    file: path ? join(dirname(page), path) : page,
    anchor,
  }))

it('every relative link in the docs leads to a file, and to a heading if it names one', () => {
  const links = ['README.md', 'CHANGELOG.md', ...docs].flatMap(linksOf)
  const broken = links.filter(
    ({ file, anchor }) => !existsSync(join(ROOT, file)) || (anchor && !anchorsOf(file).includes(anchor)),
  )
  expect(links.length).toBeGreaterThan(100)
  expect(broken).toEqual([])
})

it('the README links to every page', () => {
  expect(linksOf('README.md').map(({ file }) => file)).toEqual(expect.arrayContaining(docs))
})

it('the page of reasons says what to do about each reason in the source, and has no other entry', () => {
  const entries = proseOf('docs/reference/reasons.md').split(/^(?=#)/m)
  const codes = entries.flatMap((entry) => /^### `(.+)`\n\n[\s\S]+\n\*\*What to do:\*\* /.exec(entry)?.[1] ?? [])

  // Reasons exist only as types, so the compiler compares the two lists. It names what is missing or left over.
  const folder = mkdtempSync(join(tmpdir(), 'understudy-reasons-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  writeFileSync(
    join(folder, 'entries.mts'),
    `import type { Reason } from '${join(ROOT, 'packages/model/verdicts/verdict.js')}'
    export const entries: Record<Reason, true> = { ${codes.map((code) => `'${code}': true`).join(', ')} }`,
  )
  writeFileSync(
    join(folder, 'tsconfig.json'),
    JSON.stringify({
      extends: join(ROOT, 'tsconfig.json'),
      compilerOptions: { noEmit: true, rootDir: '/', typeRoots: [join(ROOT, 'node_modules/@types')] },
      include: ['entries.mts'],
    }),
  )
  const { stdout, status } = spawnSync('npx', ['tsc', '--project', folder], { cwd: ROOT, encoding: 'utf8' })
  expect({ stdout, status }).toEqual({ stdout: '', status: 0 })
})
