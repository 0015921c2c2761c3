import { readFileSync, unwatchFile, watchFile } from 'node:fs'
import { isMap, isNode, isScalar, LineCounter, parseDocument } from 'yaml'
import type { z } from 'zod'
import { type Config, configSchema } from '../../../packages/model/settings/settings.js'
import { type Log, outageLog } from '../../../packages/runtime/log.js'
import { parseOrExplain, placeOf, UsageError } from '../../../packages/runtime/usage-error.js'
import { whyUnstorable } from '../../../packages/store/sql.js'
import { keepTypedText, quotingHint } from './typed-text.js'

const POLL_MS = 200

/** Reads YAML or JSON into `schema`, or throws a `UsageError` that names the line. */
export function readYaml<T extends z.ZodType>(file: string, schema: T): z.output<T> {
  const lineCounter = new LineCounter()
  const text = readText(file).replace(/\r\n?/g, '\n')
  const document = parseDocument(text, { lineCounter, prettyErrors: false, merge: true })
  const at = (offset = 0): string => `${file}:${lineCounter.linePos(offset).line}:`
  const [error] = [...document.errors, ...document.warnings]
  if (error) {
    const line = text.split('\n')[lineCounter.linePos(error.pos[0]).line - 1] ?? ''
    const hint = '{['.includes(text[error.pos[0]] ?? ' ') ? quotingHint(line) : undefined
    throw new UsageError(`${at(error.pos[0])} this is not valid YAML or JSON: ${hint ?? error.message}`)
  }
  if (document.contents === null) throw new UsageError(`${file} is empty. Write {} for no settings.`)
  keepTypedText(document)
  let value: unknown
  try {
    value = document.toJS({ maxAliasCount: 100_000 })
  } catch (cause) {
    throw new UsageError(`${file}: ${(cause as Error).message}`)
  }
  return parseOrExplain(schema, value, (path) => {
    // A missing setting has no line of its own, so the nearest parent's is given.
    const nodes = path.map((key, depth) => {
      const parent = document.getIn(path.slice(0, depth), true)
      const pair = isMap(parent) ? parent.items.find((item) => isScalar(item.key) && item.key.value === key) : undefined
      return pair?.key ?? document.getIn(path.slice(0, depth + 1), true)
    })
    return `${at(nodes.findLast(isNode)?.range?.[0])} ${placeOf(path) || 'the file'}`
  })
}

/** Reads a UTF-8 file, or throws a `UsageError` that says what is wrong with it. */
export function readText(file: string, maxMib = 8): string {
  let bytes: Buffer
  try {
    bytes = readFileSync(file)
  } catch (error) {
    throw new UsageError(`Cannot read ${file} (${(error as NodeJS.ErrnoException).code}). Check the path.`)
  }
  if (bytes.length > maxMib * 2 ** 20) throw new UsageError(`${file} is larger than the limit of ${maxMib} MiB.`)
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes)
  } catch {
    throw new UsageError(`${file} is not UTF-8 text. Save it as UTF-8.`)
  }
}

export function readConfig(file: string): Config {
  return readYaml(file, configSchema)
}

/**
 * Applies `first` at once, and the file again whenever it changes. A file with a mistake changes nothing; one that
 * could not be applied is tried until it is. Gives a function that stops watching.
 */
export async function followConfig(
  file: string,
  first: Config,
  apply: (config: Config) => Promise<void>,
  log: Log,
): Promise<() => void> {
  const outage = outageLog(log, 'Applying the config file', { file })
  let pending: Config | undefined = first
  let applying = false
  let timer: NodeJS.Timeout | undefined
  let quiet: NodeJS.Timeout | undefined

  async function applyPending(starting = false): Promise<void> {
    if (applying) return
    applying = true
    clearTimeout(timer)
    for (let config = pending; config; config = pending) {
      try {
        await apply(config)
        outage.recovered()
        log.info({ file }, 'The config file is in force')
      } catch (error) {
        const reason = error instanceof UsageError ? error.message : whyUnstorable(error)
        if (reason === undefined) {
          outage.failed(error)
          timer = setTimeout(applyPending, 1000).unref()
          break
        }
        const refusal = new UsageError(`${file}: ${reason}`)
        if (starting) throw refusal
        refuse(refusal)
      }
      if (pending === config) pending = undefined
    }
    applying = false
  }

  function refuse({ message }: Error): void {
    log.error({}, `${message} The settings stay as they were.`)
  }

  function reload(): void {
    try {
      pending = readConfig(file)
      void applyPending()
    } catch (error) {
      refuse(error as Error)
    }
  }

  // Half of a file can be valid, and lack the line that keeps an API off.
  function changed(): void {
    clearTimeout(quiet)
    quiet = setTimeout(reload, 1.25 * POLL_MS)
  }

  // Polling also sees an editor's rename and a Kubernetes ConfigMap's swapped link, which `fs.watch` misses.
  watchFile(file, { interval: POLL_MS }, changed)
  function stop(): void {
    unwatchFile(file, changed)
    clearTimeout(quiet)
    clearTimeout(timer)
  }
  await applyPending(true).catch((error) => {
    stop()
    throw error
  })
  return stop
}
