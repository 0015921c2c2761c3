import type { Socket } from 'node:net'
import { returnBuffer } from '../../packages/runtime/buffer-pool.js'

/** Closes a connection so that the peer cannot take what it got for all there was. What was written goes first. */
export function resetAfterFlush(socket: Socket): void {
  // Node cannot reset a socket that is shutting down.
  socket.write('', () => (socket.writableEnded ? socket.destroy() : socket.resetAndDestroy()))
}

/** Returns borrowed chunks that were written to `socket`, once it has passed them all to the system. */
export function returnAfterFlush(socket: Socket, chunks: Buffer[]): void {
  if (!socket.writable) return
  if (socket.writableLength === 0) chunks.forEach(returnBuffer)
  else socket.write('', (error) => error || chunks.forEach(returnBuffer))
}
