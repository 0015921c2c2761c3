import type { Work } from '../../rehearsal/mysql/classify.js'
import { mysqlDialect } from '../../rehearsal/mysql/dialect.js'
import { loadParser } from '../../rehearsal/mysql/references.js'
import { startRehearsal } from '../../rehearsal/rehearsal.js'
import { UsageError } from '../../runtime/usage-error.js'
import type { Door } from '../adapter.js'
import { type MysqlBackend, mysqlBackends } from './backend.js'
import type { Login } from './connections.js'
import type { MysqlVisit } from './rehearse.js'
import { type Classes, lastLogin, mysqlVisits, routeCommands } from './routing.js'

/** What `import mysql2 from 'mysql2'` gives. Its types do not declare the classes that the library uses. */
export interface Mysql2Module {
  createConnection: unknown
}

export function openMysqlDoor(module: Mysql2Module): Door {
  const classes = module as Mysql2Module & Classes
  if (!classes.Connection?.prototype.addCommand) {
    throw new UsageError(
      "writeVerifier needs mysql2 itself, which also serves mysql2/promise: import mysql2 from 'mysql2'; writeVerifier({ mysql2 })",
    )
  }
  const { connect, cacheOf, close } = mysqlBackends()
  let rehearsedAs: Login | undefined
  routeCommands(classes)
  return {
    ready: Promise.resolve(loadParser()),
    close,
    visit(limits) {
      const dialect = mysqlDialect(() => cacheOf(visit.login as Login))
      const rehearsal = startRehearsal<Work, MysqlBackend>(dialect, limits)
      const visit: MysqlVisit = { rehearsal, dialect, connect, sessions: new WeakMap(), underWay: new Set() }
      mysqlVisits.set(rehearsal, visit)
      return {
        rehearsal,
        async finish() {
          while (visit.underWay.size > 0) await Promise.allSettled(visit.underWay)
          rehearsedAs = visit.login ?? rehearsedAs
          const finished = await rehearsal.finish(connectAs(visit, rehearsedAs ?? lastLogin()))
          return { finished, login: visit.login?.id }
        },
      }
    },
  }
}

function connectAs(visit: MysqlVisit, fallback: Login | undefined): (() => Promise<MysqlBackend>) | undefined {
  if (!fallback) return undefined
  return () => {
    visit.login ??= fallback
    return visit.connect(visit.login)
  }
}
