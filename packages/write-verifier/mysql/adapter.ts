import type { Analysis } from '../../rehearsal/mysql/classify.js'
import { mysqlDialect } from '../../rehearsal/mysql/dialect.js'
import { loadParser } from '../../rehearsal/mysql/references.js'
import { startRehearsal } from '../../rehearsal/rehearsal.js'
import { UsageError } from '../../runtime/usage-error.js'
import type { DriverAdapter } from '../adapter.js'
import { checkVersion } from '../versions.js'
import { type MysqlBackend, mysqlBackends } from './backend.js'
import type { Login } from './connections.js'
import type { MysqlContext } from './rehearse.js'
import { type Classes, lastLogin, mysqlContexts, routeCommands } from './routing.js'

/** What `import mysql2 from 'mysql2'` gives. Its types do not declare the classes that the library uses. */
export interface Mysql2Module {
  createConnection: unknown
}

/** Checks the application's mysql2, and patches it to route each command by its scope. */
export function mysqlAdapter(module: Mysql2Module): DriverAdapter {
  const classes = module as Mysql2Module & Classes
  if (!classes.Connection?.prototype.addCommand) {
    throw new UsageError(
      "writeVerifier needs mysql2 itself, which also serves mysql2/promise: import mysql2 from 'mysql2'; writeVerifier({ mysql2 })",
    )
  }
  checkVersion('mysql2', classes.Connection)
  const { connect, cacheOf, close } = mysqlBackends()
  let rehearsedAs: Login | undefined
  routeCommands(classes)
  return {
    ready: Promise.resolve(loadParser()),
    close,
    start(limits) {
      const dialect = mysqlDialect(() => cacheOf(context.login as Login))
      const rehearsal = startRehearsal<Analysis, MysqlBackend>(dialect, limits)
      const context: MysqlContext = { rehearsal, dialect, connect, sessions: new WeakMap(), underWay: new Set() }
      mysqlContexts.set(rehearsal, context)
      return {
        rehearsal,
        async finish() {
          while (context.underWay.size > 0) await Promise.allSettled(context.underWay)
          rehearsedAs = context.login ?? rehearsedAs
          return rehearsal.finish(connectAs(context, rehearsedAs ?? lastLogin()))
        },
      }
    },
  }
}

function connectAs(context: MysqlContext, fallback: Login | undefined): (() => Promise<MysqlBackend>) | undefined {
  if (!fallback) return undefined
  return () => {
    context.login ??= fallback
    return context.connect(context.login)
  }
}
