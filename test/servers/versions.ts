import { fileURLToPath } from 'node:url'

/** Where `fetch-versions.ts` installs the servers below, each in a folder of its name. */
export const VERSIONS_FOLDER = fileURLToPath(new URL('../../.cache/versions', import.meta.url))

interface Version {
  /** The server whose place it takes in the tests. */
  replaces: 'postgres' | 'mariadb'
  program: string
  /** On conda-forge. */
  packages: string[]
  /** It is left out unless `TEST_VERSIONS` names it. */
  optional?: boolean
}

/** Further database servers, on which the write suites run again as an ordinary user. */
export const VERSIONS: Record<string, Version> = {
  'postgres-14': { replaces: 'postgres', program: 'postgres', packages: ['postgresql=14'] },
  'postgres-18': { replaces: 'postgres', program: 'postgres', packages: ['postgresql=18'] },
  'mysql-8.4': { replaces: 'mariadb', program: 'mysqld', packages: ['mysql-server=8.4', 'mysql-client=8.4'] },
  'mysql-9.6': {
    replaces: 'mariadb',
    program: 'mysqld',
    packages: ['mysql-server=9.6', 'mysql-client=9.6'],
    optional: true,
  },
}

/** The names of those that this run of the tests covers. */
export function chosenVersions(): string[] {
  const named = process.env.TEST_VERSIONS?.split(',')
  const unknown = named?.find((name) => !VERSIONS[name])
  if (unknown !== undefined) throw new Error(`TEST_VERSIONS: ${unknown} is none of ${Object.keys(VERSIONS).join(', ')}`)
  return named ?? Object.keys(VERSIONS).filter((name) => !VERSIONS[name]?.optional)
}

/** The one that the running test file is for. Vitest's project sets it. */
export const currentVersion = process.env.TEST_VERSION
export const IS_MYSQL_9 = currentVersion === 'mysql-9.6'
