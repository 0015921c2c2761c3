import { z } from 'zod'
import { apiId, apiNameSchema } from '../../model/settings/api-name.js'

const samplesSchema = z.int().min(1)
const entrySchema = z.preprocess(
  (entry) => (typeof entry === 'string' ? { name: entry } : entry),
  z.strictObject({
    name: apiNameSchema,
    statuses: z.array(z.int().min(200).max(599)).default([]),
    samples: samplesSchema.optional(),
  }),
)

/** The APIs, statuses, tables and scenarios that a suite must exercise. */
export const contractSchema = z.strictObject({
  openapi: z.string().min(1).optional(),
  apis: z.array(entrySchema).default([]),
  samples: samplesSchema.default(1),
  tables: z.array(z.string().min(1)).default([]),
  scenarios: z.array(z.string().min(1)).default([]),
})
export type Contract = z.output<typeof contractSchema>

const METHODS = ['get', 'put', 'post', 'delete', 'options', 'head', 'patch', 'trace']
const pathItemSchema = z.looseObject({
  $ref: z.undefined('is not followed. Bundle the document into one file, with each path written out').optional(),
})

/** The API names of the operations in an OpenAPI 3 or Swagger 2 document, under the path of its first server. */
export const openApiSchema = z
  .looseObject({
    basePath: z.string().optional(),
    servers: z
      .array(
        z.looseObject({
          url: z.string(),
          variables: z.record(z.string(), z.looseObject({ default: z.coerce.string() })).optional(),
        }),
      )
      .optional(),
    paths: z.preprocess(
      (paths) =>
        paths && typeof paths === 'object'
          ? Object.fromEntries(Object.entries(paths).filter(([key]) => !key.startsWith('x-')))
          : paths,
      z.record(z.string().startsWith('/', 'must start with /'), pathItemSchema),
    ),
  })
  .transform(({ basePath, servers, paths }) => {
    const [server] = servers ?? []
    const url = server?.url.replace(/\{([^}]*)\}/g, (whole, name) => server.variables?.[name]?.default ?? whole)
    const base = (basePath ?? url ?? '').replace(/^(?:\w+:)?\/\/[^/]*|^\.|\/$/g, '')
    return Object.entries(paths).flatMap(([path, item]) =>
      // A segment such as `{name}.json` is one parameter.
      Object.keys(item).flatMap((key) =>
        METHODS.includes(key.toLowerCase()) ? `${key} ${base}${path.replace(/[^/]*\{([^}]*)\}[^/]*/g, ':$1')}` : [],
      ),
    )
  })
  .pipe(z.array(apiNameSchema).min(1))

/** An API that the contract lists itself keeps its own statuses and samples. */
export function withOperations(contract: Contract, operations: string[]): Contract {
  const listed = new Set(contract.apis.map(({ name }) => apiId(name)))
  const more = operations.filter((name) => !listed.has(apiId(name)) && listed.add(apiId(name)))
  return { ...contract, apis: [...contract.apis, ...more.map((name) => ({ name, statuses: [] }))] }
}

/** One line of a contract. */
export interface Requirement {
  /** The key under which coverage counts its samples. */
  key: string
  kind: 'api' | 'status' | 'table' | 'scenario'
  text: string
  least: number
}

/** Everything that a contract requires, one entry for each thing to be counted. */
export function requirementsOf(contract: Contract | undefined): Requirement[] {
  if (!contract) return []
  const { apis, samples, tables, scenarios } = contract
  const all: Requirement[] = []
  const add = (kind: Requirement['kind'], key: string, text: string, least = 1): number =>
    all.push({ key: `${kind} ${key}`, kind, text, least })
  for (const { name, statuses, samples: least = samples } of apis) {
    // An API whose only listed statuses are refusals is not expected to succeed.
    if (statuses.length === 0 || statuses.some((status) => status < 400)) add('api', apiId(name), name, least)
    for (const status of statuses) add('status', `${apiId(name)} ${status}`, `${name} with ${status}`)
  }
  for (const name of tables) add('table', name.replace(/^public\./, ''), `a write to ${name}`)
  for (const name of scenarios) add('scenario', name, `scenario ${name}`)
  return all
}
