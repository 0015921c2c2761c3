import type { Log } from '../../packages/runtime/log.js'

/** A log that keeps each line as text, such as `error Connecting to Redis fails… {"port":1}`. */
export function recordingLog(): Log & { lines: string[] } {
  const lines: string[] = []
  const at = (level: string) => (fields: object, message: string) => {
    lines.push(`${level} ${message} ${JSON.stringify(fields)}`)
  }
  return { lines, info: at('info'), warn: at('warn'), error: at('error') }
}
