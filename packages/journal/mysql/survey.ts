import { errnoOf } from '../../database/mysql/connection.js'
import { CLOCK } from '../../database/mysql/row-text.js'
import type { DatabaseSurvey } from '../state.js'
import { type Client, catalogueOf } from './install.js'

const SELECT_DENIED = [1142, 1143]

/** Finds out whether writes can be verified on this database, as this user sees it. */
export async function survey(client: Client): Promise<DatabaseSurvey> {
  const { tables, nonTransactional: unsafe } = await (await catalogueOf(client)).schema()
  const unreadable: string[] = []
  for (const { source, facts } of tables.values()) {
    await client.run(`SELECT * FROM ${source} LIMIT 0`).catch((error) => {
      if (!SELECT_DENIED.includes(errnoOf(error) ?? 0)) throw error
      unreadable.push(facts.name)
    })
  }
  const [[version = '', now] = []] = (await client.run(`SELECT VERSION(), ${CLOCK} / 1000`)) as string[][]
  return {
    product: version.includes('MariaDB') ? 'MariaDB' : 'MySQL',
    version: version.replace(/-.*/, ''),
    now: Number(now),
    unreadable,
    unsafeFeature: unsafe && `the ${unsafe.engine} table ${unsafe.name}`,
  }
}
