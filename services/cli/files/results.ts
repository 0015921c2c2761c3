import { accessSync, constants, existsSync, mkdirSync, statSync, writeFileSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { UsageError } from '../../../packages/runtime/usage-error.js'
import { optional, text, toggle } from '../flags/flags.js'

export const resultFlags = {
  json: toggle('print the results as JSON'),
  junit: optional('FILE', 'also write the results as JUnit XML', text),
  html: optional('FILE', 'also write the results as a web page', text),
}

/** Fails before a long run rather than after it, and lets no result replace another or one of the `inputs`. */
export function prepareResultFiles(outputs: (string | undefined)[], inputs: (string | undefined)[]): void {
  const taken = new Set(inputs.flatMap((path) => (path ? identityOf(path) : [])))
  for (const path of outputs) {
    if (path === undefined) continue
    writing(path, () => {
      if (taken.has(identityOf(path)))
        throw new UsageError(`${path} is in use by this run. Write the results elsewhere.`)
      taken.add(identityOf(path))
      if (!path || (existsSync(path) && statSync(path).isDirectory()))
        throw new UsageError(`"${path}" is not a file name.`)
      mkdirSync(dirname(path), { recursive: true })
      accessSync(existsSync(path) ? path : dirname(path), constants.W_OK)
    })
  }
}

export function writeResultFile(path: string, content: string): void {
  writing(path, () => writeFileSync(path, content))
}

/** The same for every link to a file. */
function identityOf(path: string): string {
  const stats = existsSync(path) ? statSync(path) : undefined
  return stats ? `${stats.dev} ${stats.ino}` : resolve(path)
}

function writing(path: string, write: () => void): void {
  try {
    write()
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException
    throw code ? new UsageError(`Cannot write ${path} (${code}). Check the path.`) : error
  }
}
