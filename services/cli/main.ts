#!/usr/bin/env node
import { createRequire } from 'node:module'
import { Command, CommanderError } from 'commander'
import { UsageError } from '../../packages/model/usage-error.js'
import { adminCommand } from './admin.js'
import { demoCommand } from './demo.js'
import { gatewayCommand } from './gateway.js'
import { serveCommand } from './serve.js'
import { verifierCommand } from './verifier.js'

const { version, description } = createRequire(import.meta.url)('understudy-verifier/package.json')
const program = new Command('understudy').description(description).version(version).exitOverride()
for (const command of [demoCommand, serveCommand, gatewayCommand, verifierCommand, adminCommand]) {
  program.addCommand(command().copyInheritedSettings(program))
}

try {
  await program.parseAsync()
} catch (error) {
  if (error instanceof UsageError) console.error(`understudy: ${error.message}`)
  else if (!(error instanceof CommanderError)) throw error
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : 2
}
