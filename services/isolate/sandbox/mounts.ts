import { readFileSync } from 'node:fs'

export interface Mount {
  path: string
  type: string
  options: string[]
}

/** This process's mounts by path. Where several are stacked, the topmost counts. */
export function readMounts(): Map<string, Mount> {
  const lines = readFileSync('/proc/self/mountinfo', 'utf8').trimEnd().split('\n')
  return new Map(
    lines.map((line) => {
      const fields = line.split(' ')
      const path = (fields[4] as string).replace(/\\([0-7]{3})/g, (_, code) =>
        String.fromCharCode(Number.parseInt(code, 8)),
      )
      return [path, { path, type: fields[fields.indexOf('-') + 1] as string, options: String(fields[5]).split(',') }]
    }),
  )
}

/** A line of fstab(5). */
export function fstabLine(source: string, { path, type, options }: Mount): string {
  const escaped = (text: string): string =>
    text.replace(/[ \t\n\r\\]/g, (character) => `\\${character.charCodeAt(0).toString(8).padStart(3, '0')}`)
  return `${escaped(source)} ${escaped(path)} ${type} ${options.join()} 0 0\n`
}
