import { Pool } from 'undici'

/** Sends requests at a steady rate, whatever the answers do, and gives the latencies in order of size. The
 * first second, in which connections are opened, is left out. */
export async function openLoop(origin: string, paths: string[], perSecond: number, seconds: number) {
  const pool = new Pool(origin, { connections: 256 })
  const latencies: number[] = []
  const total = Math.round(perSecond * seconds)
  const started = performance.now()
  let sent = 0
  await new Promise<void>((resolve, reject) => {
    const timer = setInterval(() => {
      for (const due = Math.min(total, ((performance.now() - started) * perSecond) / 1000); sent < due; sent++) {
        const at = performance.now()
        pool.dispatch(
          { method: 'GET', path: paths[sent % paths.length] as string },
          {
            onRequestStart() {},
            onResponseStart: (_, status) => status === 200 || reject(new Error(`Status ${status}`)),
            onResponseEnd: () => latencies.push(performance.now() - at) === total && resolve(),
            onResponseError: (_, error) => reject(error),
          },
        )
      }
      if (sent >= total) clearInterval(timer)
    }, 1)
  })
  await pool.close()
  return Float64Array.from(latencies.slice(perSecond)).sort()
}
