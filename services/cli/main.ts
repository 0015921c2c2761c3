#!/usr/bin/env node
import { readdirSync } from 'node:fs'
import { createRequire } from 'node:module'
import { Command, CommanderError } from 'commander'
import { UsageError } from '../../packages/runtime/usage-error.js'

const { version, description } = createRequire(import.meta.url)('understudy-verifier/package.json')
const program = new Command('understudy').description(description).version(version).exitOverride()

// Only the command that was asked for is loaded, so that a gateway holds none of the other roles' code.
const names = readdirSync(new URL('commands', import.meta.url)).flatMap((file) => /^(.*)\.js$/.exec(file)?.[1] ?? [])
const asked = names.filter((name) => name === process.argv[2])
for (const name of asked.length > 0 ? asked : names) {
  const command: Command = (await import(`./commands/${name}.js`)).default
  inherit(command, program)
  program.addCommand(command)
}

function inherit(command: Command, parent: Command): void {
  command.copyInheritedSettings(parent)
  for (const subcommand of command.commands) inherit(subcommand, command)
}

try {
  await program.parseAsync()
} catch (error) {
  if (error instanceof UsageError) console.error(`understudy: ${error.message}`)
  else if (!(error instanceof CommanderError)) throw error
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : 2
}
