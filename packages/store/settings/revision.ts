import { hash, randomBytes } from 'node:crypto'

/** A short hash of stored values, which serves as their ETag for If-Match. */
export function revisionOf(...stored: unknown[]): string {
  return hash('sha1', JSON.stringify(stored)).slice(0, 12)
}

export function newId(): string {
  return randomBytes(8).toString('hex')
}
