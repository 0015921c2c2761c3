import type { Strays } from '../model/writes/prediction.js'

/** A stray is a query that ran outside any scope. It may be a rehearsal's that lost its scope, and it commits. */
export interface StrayQuery {
  login(): string
  connection(): number
  /** The tables that its DML names. */
  tables(): string[]
}

const MAX_NOTED = 100

/** One list for each running rehearsal. */
const watchers = new Set<StrayQuery[]>()

/** Reports a stray query to every running rehearsal. */
export function noteStray(stray: StrayQuery): void {
  for (const noted of watchers) if (noted.length < MAX_NOTED) noted.push(stray)
}

/** Starts to collect stray queries. The result stops that, and gives those that were sent with `login`. */
export function watchStrays(): (login?: string) => Strays {
  const noted: StrayQuery[] = []
  watchers.add(noted)
  return (login) => {
    watchers.delete(noted)
    const theirs = noted.filter((stray) => stray.login() === login)
    return {
      connections: [...new Set(theirs.map((stray) => stray.connection()))],
      tables: [...new Set(theirs.flatMap((stray) => stray.tables()))],
    }
  }
}
