import { openSharedDatabase } from '../../../packages/journal/shared-database.js'
import type { DatabaseSurvey, JournalStatus } from '../../../packages/journal/state.js'
import { type Check, type CheckResult, fault, listed, ok, skew, tooOld, warning } from './check.js'

const OLDEST = { PostgreSQL: '14', MySQL: '8', MariaDB: '10.6' }
const INSTALL = "As the tables' owner, run: understudy journal install --database URL"

export function databaseCheck(url: string): Check {
  return {
    name: 'database',
    fix: 'Check the address, role, password and database in --database, that the role may SELECT, and that the server is running.',
    async run() {
      const database = openSharedDatabase(url)
      try {
        const askedAt = Date.now()
        const survey = await database.survey()
        const clock = skew('warning', survey.now, askedAt)
        // A standby cannot read the journal's unlogged table.
        if (survey.isReplica) return [fault('It is a standby', 'Point --database at the primary.')]
        return [...surveyResults(survey), journalResult(await database.journalStatus()), clock]
      } finally {
        await database.close()
      }
    },
  }
}

function surveyResults({ product, version, unreadable, unsafeFeature }: DatabaseSurvey): (CheckResult | false)[] {
  const grant =
    product === 'PostgreSQL'
      ? 'GRANT pg_read_all_data TO role; with row security, also ALTER ROLE role BYPASSRLS.'
      : 'GRANT SELECT ON database.* TO user.'
  return [
    ok(`${product} ${version}`),
    tooOld(product, version, OLDEST[product]),
    unreadable.length > 0 &&
      fault(`This role cannot read all of ${listed(unreadable)}, so no write there can match`, grant),
    unsafeFeature !== undefined &&
      fault(
        `No rehearsal will run: ${unsafeFeature} can write where a rollback does not reach`,
        'Verify writes on a copy of the database without it.',
      ),
  ]
}

function journalResult({ installed, fault: broken, risk, covered, uncovered }: JournalStatus): CheckResult {
  if (covered + uncovered.length === 0)
    return fault('It shows no tables', 'Check the name of the database in --database.')
  if (!installed) return warning('There is no journal, so a write is at best partial', INSTALL)
  if (broken) return fault(`The journal does not work, so no write can match: ${broken}`, INSTALL)
  if (uncovered.length > 0)
    return fault(`The journal does not cover ${listed(uncovered)}, so no write can match`, INSTALL)
  if (risk) return warning(`The journal covers all ${covered} tables, but ${risk}`, INSTALL)
  return ok(`The journal covers all ${covered} tables`)
}
