import type { Socket } from 'node:net'
import { withDeadline } from '../runtime/deadline.js'

const CLOSE_WAIT_MS = 250

/** Closes a connection and waits for the server to close its end, which it does only once it has rolled back. */
export async function hangUp(socket: Socket): Promise<void> {
  if (socket.destroyed) return
  const closed = new Promise((resolve) => socket.once('close', resolve).end())
  await withDeadline(CLOSE_WAIT_MS, 'The database', closed).catch(() => socket.destroy())
}
