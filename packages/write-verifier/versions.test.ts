import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, it, onTestFinished } from 'vitest'
import { ROOT } from '../../test/harness/command.js'
import { writeVerifier } from './index.js'

/** Starts the library with the application's own copy of a driver, which calls itself `version`. */
function startWith(driver, version) {
  const app = mkdtempSync(join(tmpdir(), 'understudy-driver-'))
  onTestFinished(() => rmSync(app, { recursive: true }))
  symlinkSync(join(ROOT, 'node_modules'), join(app, 'node_modules'))
  cpSync(join(ROOT, 'node_modules', driver), join(app, driver), { recursive: true })
  const manifest = join(app, driver, 'package.json')
  writeFileSync(manifest, JSON.stringify({ ...JSON.parse(readFileSync(manifest, 'utf8')), version }))
  const copy = createRequire(import.meta.url)(join(app, driver))
  return writeVerifier({ [driver]: copy, secret: 'a secret for the version tests' })
}

it.each([
  ['pg', '8.11.6'],
  ['pg', '9.0.0'],
  ['mysql2', '2.2.5'],
  ['mysql2', '4.0.0'],
])('refuses %s %s, and names the versions that it supports', (driver, version) => {
  expect(() => startWith(driver, version)).toThrow(
    new RegExp(`supports ${driver} .*\\d, but the application has ${version}`),
  )
})

it.each([
  ['pg', '8.12.0'],
  ['mysql2', '2.3.3'],
  ['mysql2', '3.26.0-canary.1'],
])('starts with %s %s', async (driver, version) => {
  await expect(startWith(driver, version).close()).resolves.toBeUndefined()
})
