import { randomUUID } from 'node:crypto'

/** The connections that clients have to the proxy. */
export interface Clients {
  /** Registers a connection, and gives the function to call when it ends. */
  add(address: string): () => void
  addresses(): string[]
  /** Changes whenever one comes or goes, and when the proxy restarts. */
  version(): string
}

export function trackClients(): Clients {
  const present = new Set<{ address: string }>()
  let version = randomUUID()
  return {
    add(address) {
      const client = { address }
      present.add(client)
      version = randomUUID()
      return () => {
        present.delete(client)
        version = randomUUID()
      }
    },
    addresses: () => [...present].map(({ address }) => address),
    version: () => version,
  }
}
