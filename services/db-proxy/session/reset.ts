import type { Statement } from '../../../packages/rehearsal/dialect.js'
import { type Result, tagged } from '../wire/results.js'
import type { Session } from './session.js'

const RESET = /^\s*(discard all|reset all|close all|unlisten \*|deallocate(?: prepare)? all)\s*$/i
const DEALLOCATE = /^\s*deallocate(?: prepare)? (?:"([^"]+)"|(\w+))\s*$/i

/**
 * Answers what pools and drivers send to clean a connection. It concerns what the proxy keeps for the client, and on a
 * rehearsal's connection it would be refused. Gives undefined for any other statement.
 */
export function answerReset(
  { kind, text }: Statement,
  prepared: Map<string, unknown>,
  session: Session,
): Result | undefined {
  if (kind === 'read' || session.status() === 'failed') return undefined
  const verb = RESET.exec(text)?.[1]?.split(' ')[0]?.toUpperCase()
  if (!verb) {
    const [, quoted, bare] = DEALLOCATE.exec(text) ?? []
    const name = quoted ?? bare?.toLowerCase()
    return name && prepared.delete(name) ? tagged('DEALLOCATE') : undefined
  }
  if (verb === 'DISCARD' || verb === 'RESET') session.resetSettings()
  if (verb === 'DISCARD' || verb === 'DEALLOCATE') prepared.clear()
  return tagged({ DISCARD: 'DISCARD ALL', DEALLOCATE: 'DEALLOCATE ALL', CLOSE: 'CLOSE CURSOR ALL' }[verb] ?? verb)
}
