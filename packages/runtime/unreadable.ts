/** A record that cannot be read. The message says why, and never quotes the record. */
export class UnreadableError extends Error {
  override name = 'UnreadableError'
}
