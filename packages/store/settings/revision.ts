import { hash, randomBytes } from 'node:crypto'

/** Changes whenever what is stored does, so that a change can be made on condition that no other came first. */
export function revisionOf(...stored: unknown[]): string {
  return hash('sha1', JSON.stringify(stored)).slice(0, 12)
}

export function newId(): string {
  return randomBytes(8).toString('hex')
}
