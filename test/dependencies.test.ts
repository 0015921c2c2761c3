import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import semver from 'semver'
import { expect, it } from 'vitest'
import { ROOT } from './harness/command.js'

const read = (file: string) => JSON.parse(readFileSync(join(ROOT, file), 'utf8'))

it('no production dependency asks for a newer Node than package.json promises', () => {
  const oldest = semver.minVersion(read('package.json').engines.node)
  const production = Object.entries(read('package-lock.json').packages).filter(([, { dev }]) => !dev)
  const tooNew = production
    .filter(([, { engines }]) => !semver.satisfies(oldest, engines?.node ?? '*'))
    .map(([path, { engines }]) => `${path} needs ${engines.node}`)
  expect(production.length).toBeGreaterThan(100)
  expect(tooNew).toEqual([])
})
