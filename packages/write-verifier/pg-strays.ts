import type pg from 'pg'
import type { Strays } from '../model/prediction.js'
import { classify } from '../rehearsal/postgres/classify.js'
import type { Login } from './pg-backend.js'
import { stateOf } from './pg-clients.js'

const MAX_NOTED = 100

/** One list for each running rehearsal. */
const watchers = new Set<{ client: pg.Client; text: string }[]>()

/** Notes a query that belongs to no request. It may be a rehearsal's that lost its scope, and it will commit. */
export function noteStray(client: pg.Client, text = ''): void {
  for (const noted of watchers) if (noted.length < MAX_NOTED) noted.push({ client, text })
}

/** Starts to collect stray queries. The result stops that, and gives those that were sent with `login`. */
export function watchStrays(): (login: Login | undefined) => Strays {
  const noted: { client: pg.Client; text: string }[] = []
  watchers.add(noted)
  return (login) => {
    watchers.delete(noted)
    const theirs = noted.filter(({ client }) => stateOf(client).login.id === login?.id)
    return {
      connections: [...new Set(theirs.map(({ client }) => Reflect.get(client, 'processID')))],
      tables: [...new Set(theirs.flatMap(({ text }) => tablesWrittenBy(text)))],
    }
  }
}

function tablesWrittenBy(text: string): string[] {
  try {
    return classify(text).flatMap((each) => (each.kind === 'write' ? each.work.targets.map(({ name }) => name) : []))
  } catch {
    // The server could not parse it either.
    return []
  }
}
