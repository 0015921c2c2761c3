import { EventEmitter } from 'node:events'
import { Session } from 'node:inspector'
import { basename } from 'node:path'
import { isMainThread, Worker } from 'node:worker_threads'
import { block } from '../block.js'
import { callingFile, isTool, pathOf } from '../callers.js'
import { intercept } from '../intercept.js'
import { currentRole, restriction } from '../role.js'
import { isAllowedPath } from './allowed-paths.js'

/** The running threads that were started after the library, each with the file that started it. */
const starters = new Map<Worker, string>()

/** Keeps a process that rehearses from starting threads, in which none of the library's guards would apply. */
export function guardThreads(): void {
  // `Worker` calls this before its thread starts, however the application came by the class.
  intercept(EventEmitter, 'init', (emitter, args, proceed) => {
    proceed(...args)
    if (!(emitter instanceof Worker) || currentRole() === 'serving') return
    const starter = callingFile()
    const scope = currentRole() === 'rehearsing' && !isPermitted(starter) && restriction()
    if (scope) throw block(scope, { reason: 'uncontained', detail: `${basename(starter)} tried to start a thread` })
    process.nextTick(() => {
      // A constructor that threw has left no thread.
      if (Object.hasOwn(emitter, 'performance'))
        starters.set(
          emitter.once('exit', () => starters.delete(emitter)),
          starter,
        )
    })
  })
}

/** Names a thread that could write for this process, and that the library could not stop. */
export function uncontainedThread(): string | undefined {
  if (!isMainThread && !isAllowedPath(process.argv[1] ?? '')) return 'the candidate runs in a worker thread'
  const files = isMainThread ? scriptsOfThreads() : new Map<number, string[]>()
  for (const [{ threadId }, starter] of starters) files.set(threadId, [...(files.get(threadId) ?? []), starter])
  const found = [...files.values()].find((each) => !each.some(isPermitted))
  return found && `the candidate has a worker thread (${basename(found.find(Boolean) ?? 'from a string')})`
}

/** Node runs module loaders in a thread of its own. */
function isPermitted(file: string): boolean {
  return file.startsWith('node:') || isTool(file) || isAllowedPath(file)
}

/** Only the inspector knows of the threads that were started before the library. It opens no port for this. */
function scriptsOfThreads(): Map<number, string[]> {
  const scripts = new Map<number, string[]>()
  const session = new Session()
  session.connect()
  session.on('NodeWorker.attachedToWorker', ({ params: { workerInfo } }) => {
    const threadId = Number(/\d+/.exec(workerInfo.title)?.[0] ?? -workerInfo.workerId)
    scripts.set(threadId, [pathOf(workerInfo.url)])
  })
  session.post('NodeWorker.enable', { waitForDebuggerOnStart: false })
  session.disconnect()
  return scripts
}
