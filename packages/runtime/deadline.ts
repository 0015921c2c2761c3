/** Settles as `work` does, or rejects once `ms` have passed. The work itself goes on. */
export function withDeadline<T>(ms: number, server: string, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`${server} did not answer within ${ms} ms`)), ms)
    work.then(resolve, reject).finally(() => clearTimeout(timer))
  })
}
