import { sep } from 'node:path'
import { fileURLToPath } from 'node:url'

const DEPTH = 40
const LIBRARY = fileURLToPath(new URL('.', import.meta.url))
/** Loggers and the loaders of TypeScript, whose threads, programs and files are no effect of a request. */
const TOOLS =
  /[\\/]node_modules[\\/](tsx|esbuild|ts-node|jiti|pino|thread-stream|sonic-boom|winston|bunyan|streamroller|rotating-file-stream|file-stream-rotator)[\\/]/

/** The nearest file on the stack that is neither Node's nor the library's. It is slow, so ask just before refusing. */
export function callingFile(): string {
  const { prepareStackTrace, stackTraceLimit } = Error
  Object.assign(Error, { prepareStackTrace: (_: Error, sites: NodeJS.CallSite[]) => sites, stackTraceLimit: DEPTH })
  const sites = new Error().stack as unknown as NodeJS.CallSite[]
  Object.assign(Error, { prepareStackTrace, stackTraceLimit })
  const files = sites.map((site) => pathOf(site.getFileName() ?? ''))
  return files.find((file) => file.includes(sep) && !file.startsWith('node:') && !file.startsWith(LIBRARY)) ?? ''
}

export function isTool(file: string): boolean {
  return TOOLS.test(file)
}

export function pathOf(pathOrUrl: string): string {
  return pathOrUrl.startsWith('file:') ? fileURLToPath(pathOrUrl) : pathOrUrl
}
