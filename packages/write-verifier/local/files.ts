import { constants, existsSync, readlinkSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { basename, dirname, resolve } from 'node:path'
import { isWithin } from '../../runtime/paths.js'
import { unlessThrown } from '../../runtime/unless-thrown.js'
import { block } from '../block.js'
import { callingFile, isTool } from '../callers.js'
import { intercept, type Method } from '../intercept.js'
import { currentRole, restriction } from '../role.js'
import { type RestrictedScope, unrestricted } from '../scope.js'
import { isAllowedPath } from './allowed-paths.js'
import { bindingOf } from './binding.js'

const { O_WRONLY, O_RDWR, O_CREAT, O_TRUNC, O_APPEND } = constants
const WRITES = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC
const LOG = /\.log([._-][\w.-]*)?$|(^\/var\/log\/.*|[\\/]logs?[\\/][^\\/]+)$|^\/dev\/(null|stdout|stderr|tty)$/i
const TEMPORARY_FOLDER = /(^|[^a-z])(te?mp|uploads?)($|[^a-z])/i

/** What an operation does to a path or file descriptor among its arguments. */
type Use = 'creates' | 'changes' | 'removes' | undefined

const opening = (flags: unknown): Use => {
  if (!(Number(flags) & WRITES)) return undefined
  return Number(flags) & O_APPEND ? 'changes' : 'creates'
}

/** For each of Node's operations that write, what it does to its first arguments. */
const OPERATIONS: [names: string, uses: (args: unknown[]) => Use[]][] = [
  ['open openFileHandle', (args) => [opening(args[1])]],
  ['writeFileUtf8', (args) => [opening(args[2]) ?? 'changes']],
  ['writeBuffer writeBuffers writeString ftruncate', () => ['changes']],
  ['chmod fchmod chown fchown lchown utimes futimes lutimes', () => ['changes']],
  ['mkdir mkdtemp', () => ['creates']],
  ['unlink rmdir rmSync', () => ['removes']],
  ['rename', () => ['removes', 'creates']],
  ['copyFile cpSyncCopyDir cpSyncOverrideFile', () => [undefined, 'creates']],
  // A link would let a later write to a temporary file change its target.
  ['link symlink', () => ['changes', 'creates']],
]

/** The temporary files and folders of all running requests. */
const temporary = new Set<string>()
/** For each descriptor that was opened for writing: its path, or true if it is known to be permitted. */
const descriptors = new Map<number, string | true>()

/** Keeps restricted code from changing files, other than logs and a request's own temporary files. */
export function guardFiles(): void {
  const binding = bindingOf('fs')
  for (const [names, uses] of OPERATIONS) {
    for (const name of names.split(' ').filter((each) => each in binding)) {
      intercept(binding, name, (_, args, proceed) =>
        currentRole() === 'serving' && !restriction() ? proceed(...args) : guard(name, uses(args), args, proceed),
      )
    }
  }

  function guard(name: string, uses: Use[], args: unknown[], proceed: Method): unknown {
    if (!uses.some(Boolean)) return proceed(...args)
    const scope = restriction()
    const last = args.at(-1) as { oncomplete?: Method } | undefined
    const error = scope && refusal(scope, name, uses, args)
    if (error) {
      if (last === binding.kUsePromises) return Promise.reject(error)
      if (last?.oncomplete) return process.nextTick(() => last.oncomplete?.(error))
      throw error
    }
    if (name === 'mkdtemp') return withResult(args, proceed, (path) => scope && keep(scope, resolve(String(path))))
    if (!name.startsWith('open')) return proceed(...args)
    return withResult(args, proceed, (opened) => {
      const descriptor = typeof opened === 'number' ? opened : (opened as { fd: number }).fd
      descriptors.set(descriptor, currentRole() === 'rehearsing' || resolve(String(args[0])))
    })
  }
}

/** Removes the temporary files that `scope` made. It can make no more. */
export function removeTemporaryFiles(scope: RestrictedScope): void {
  for (const path of scope.temporary ?? []) {
    temporary.delete(path)
    unlessThrown(() => unrestricted(() => rmSync(path, { recursive: true, force: true })))
  }
  scope.temporary = undefined
}

function refusal(scope: RestrictedScope, name: string, uses: Use[], args: unknown[]): Error | undefined {
  for (const [i, use] of uses.entries()) {
    const target = args[i]
    const path = typeof target === 'number' ? pathOfDescriptor(target) : resolve(String(target))
    if (!use || path === true || LOG.test(path) || isAllowedPath(path) || isTemporary(path)) continue
    const exists = existsSync(path)
    // These change nothing.
    if (exists ? name === 'mkdir' : use === 'removes') continue
    if (isTool(callingFile())) return undefined
    if (use === 'creates' && !exists && scope.temporary && isInTemporaryFolder(path)) {
      if (name !== 'mkdtemp') keep(scope, path)
      continue
    }
    // The file's own name may hold a captured value.
    return block(scope, { reason: 'uncontained', detail: `the candidate tried to change a file in ${dirname(path)}` })
  }
  return undefined
}

function pathOfDescriptor(descriptor: number): string | true {
  // Refusing a replayed read would break a stream that clients' requests share.
  if (descriptor === 1 || descriptor === 2 || currentRole() !== 'rehearsing') return true
  return descriptors.get(descriptor) ?? unlessThrown(() => readlinkSync(`/proc/self/fd/${descriptor}`)) ?? '/'
}

function isTemporary(path: string): boolean {
  return [...temporary].some((each) => isWithin(path, each))
}

function isInTemporaryFolder(path: string): boolean {
  const folder = dirname(path)
  return folder === tmpdir() || (TEMPORARY_FOLDER.test(basename(folder)) && existsSync(folder))
}

function keep(scope: RestrictedScope, path: string): void {
  if (scope.temporary?.push(path)) temporary.add(path)
}

/** Runs an operation, and shows `take` its result before the caller gets it, in whichever way the caller asked. */
function withResult(args: unknown[], proceed: Method, take: (result: unknown) => void): unknown {
  const request = args.at(-1) as { oncomplete?: Method } | undefined
  const complete = request?.oncomplete
  if (complete) {
    request.oncomplete = (error, result) => {
      if (!error) take(result)
      return complete.call(request, error, result)
    }
  }
  const result = proceed(...args)
  if (result instanceof Promise) result.then(take, () => {})
  else if (result !== undefined && !complete) take(result)
  return result
}
