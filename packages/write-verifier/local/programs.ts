import { ChildProcess } from 'node:child_process'
import cluster from 'node:cluster'
import { readFileSync } from 'node:fs'
import { basename } from 'node:path'
import { unlessThrown } from '../../runtime/unless-thrown.js'
import { block } from '../block.js'
import { callingFile, isTool } from '../callers.js'
import { intercept, loadedModules } from '../intercept.js'
import { exempt } from '../outbound/sockets.js'
import { currentRole, restriction } from '../role.js'
import { isAllowedPath } from './allowed-paths.js'
import { bindingOf } from './binding.js'

/** Native addons that are known to reach a database, a broker or a file past Node's own modules. */
const WRITING_ADDON =
  /query_engine|libpq|kafka|sqlite|libsql|duckdb|oracledb|odbc|ibm_db|couchbase|zeromq|leveldown|classic-level|rocksdb|lmdb|core-bridge/i

const addons = new Set<string>()

/** Keeps restricted code from starting programs, and a process that rehearses from such addons and its parent. */
export function guardPrograms(): void {
  intercept<ChildProcess>(ChildProcess.prototype, 'spawn', (child, [options], proceed) => {
    const isPermitted = checkProgram(options)
    const result = proceed(options)
    if (isPermitted) for (const pipe of child.stdio ?? []) if (pipe) exempt(pipe)
    return result
  })
  intercept(bindingOf('spawn_sync'), 'spawn', (_, [options], proceed) => {
    checkProgram(options)
    return proceed(options)
  })

  intercept(process, 'dlopen', (_, args, proceed) => {
    const path = String(args[1])
    const error =
      currentRole() === 'rehearsing' && isWritingAddon(path) && refusal(`load the native addon ${basename(path)}`)
    if (error) throw error
    addons.add(path)
    return proceed(...args)
  })

  if (!process.send) return
  intercept(process, 'send', (_, args, proceed) => {
    // `node --watch` tells its parent of each module that is loaded.
    const isWatch = Object.keys(args[0] ?? {})[0]?.startsWith('watch:')
    const error = currentRole() === 'rehearsing' && !isWatch && refusal('send a message to its parent process')
    if (!error) return proceed(...args)
    const callback = args.at(-1)
    if (typeof callback === 'function') process.nextTick(callback, error)
    return false
  })
}

/** Names a process or an addon that could write for this process, and that the library could not stop. */
export function uncontainedProgram(): string | undefined {
  if (cluster.isWorker) return 'the candidate is a worker of node:cluster; run the rehearsal instance as one process'
  const addon = [...addons, ...loadedModules('.node').map(({ filename }) => filename)].find(isWritingAddon)
  if (addon) return `the candidate has loaded the native addon ${basename(addon)}`
  const child = childCommands().find((command) => !isPermittedCommand(command))
  return child && `the candidate has the child process ${basename(child[0] as string)}`
}

/** Throws if the program may not be started. Gives whether restricted code may talk to it. */
function checkProgram(options: unknown): boolean {
  const { file, args = [] } = options as { file: string; args?: string[] }
  if (isPermittedCommand([file, ...args.slice(1)])) return true
  const error = refusal(`start the program ${basename(file)}`)
  if (error) throw error
  return false
}

/** A script that Node runs counts as the program. */
function isPermittedCommand([program = '', ...args]: string[]): boolean {
  const script = program === process.execPath ? args.find((arg) => !arg.startsWith('-')) : undefined
  return [program, script ?? ''].some((path) => isAllowedPath(path) || isTool(path) || basename(path) === 'esbuild')
}

function isWritingAddon(path: string): boolean {
  return (
    path.endsWith('.node') && WRITING_ADDON.test(path.split('node_modules').at(-1) as string) && !isAllowedPath(path)
  )
}

function refusal(attempt: string): Error | undefined {
  const scope = restriction()
  if (!scope || isTool(callingFile())) return undefined
  return block(scope, { reason: 'uncontained', detail: `the candidate tried to ${attempt}` })
}

/** The command lines of the running children, including those that were started before the library. */
function childCommands(): string[][] {
  const read = (path: string): string | undefined => unlessThrown(() => readFileSync(`/proc/${path}`, 'utf8'))
  const ids = read('thread-self/children')
  if (ids === undefined) {
    const handles: unknown[] = Reflect.get(process, '_getActiveHandles')()
    return handles.flatMap((handle) => (handle instanceof ChildProcess ? [handle.spawnargs] : []))
  }
  // A child that has ended has no command line.
  const lines = (ids.match(/\d+/g) ?? []).flatMap((id) => read(`${id}/cmdline`) || [])
  return lines.map((line) => line.split('\0'))
}
