import { randomInt } from 'node:crypto'
import { createServer } from 'node:net'

/**
 * A loopback port that nothing listens on. It lies below the range that the kernel gives to outgoing connections and
 * to `listen(0)`, so neither takes it while its server is down.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(12_000, 32_000)
    const free = await new Promise<boolean>((resolve) => {
      const probe = createServer().once('error', () => resolve(false))
      probe.listen(port, '127.0.0.1', () => probe.close(() => resolve(true)))
    })
    if (free) return port
  }
}
