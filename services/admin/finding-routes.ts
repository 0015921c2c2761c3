import { z } from 'zod'
import { exampleSchema } from '../../packages/model/example.js'
import { countFindings, findingSchema, readExample, readFindings } from '../../packages/store/read-findings.js'
import { pipelineSchema, readPipeline } from '../../packages/store/read-pipeline.js'
import { type Api, type Backing, found, idParams } from './routes.js'

export function findingRoutes(app: Api, { store }: Backing): void {
  app.get(
    '/findings',
    {
      schema: {
        summary: 'Findings, the commonest first',
        querystring: z.object({
          api: idParams.shape.id.optional(),
          limit: z.coerce.number().int().min(1).max(1000).default(200),
          offset: z.coerce.number().int().min(0).default(0),
        }),
        response: { 200: z.object({ total: z.int(), findings: z.array(findingSchema) }) },
      },
    },
    ({ query: { api, ...page } }) =>
      store.transaction(async (sql) => ({
        total: await countFindings(sql, api),
        findings: await readFindings(sql, { apiId: api, ...page }),
      })),
  )

  app.get(
    '/findings/:id',
    {
      schema: {
        summary: 'One finding, with its masked examples in full',
        params: idParams,
        response: { 200: findingSchema.extend({ examples: z.array(exampleSchema.extend({ id: z.string() })) }) },
      },
    },
    ({ params: { id } }) =>
      store.transaction(async (sql) => {
        const finding = found((await readFindings(sql, { id, limit: 1, offset: 0 }))[0], 'finding')
        const examples = []
        for (const summary of finding.examples) {
          const example = await readExample(sql, summary.id)
          if (example) examples.push({ id: summary.id, ...example })
        }
        return { ...finding, examples }
      }),
  )

  app.get(
    '/pipeline',
    { schema: { summary: 'Records that ended in no verdict', response: { 200: pipelineSchema } } },
    () => store.transaction(readPipeline),
  )
}
