import type { Socket } from 'node:net'

/** Closes a connection so that the peer cannot take what it got for all there was. What was written goes first. */
export function resetAfterFlush(socket: Socket): void {
  // Node cannot reset a socket that is shutting down.
  socket.write('', () => (socket.writableEnded ? socket.destroy() : socket.resetAndDestroy()))
}
