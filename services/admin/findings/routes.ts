import { z } from 'zod'
import { coveredIn } from '../../../packages/judge/kept.js'
import { type Example, exampleSchema } from '../../../packages/model/verdicts/example.js'
import { exportExamples } from '../../../packages/recording/plain.js'
import {
  countFindings,
  type Finding,
  findingSchema,
  findingStateSchema,
  readExample,
  readFindings,
} from '../../../packages/store/verdicts/read-findings.js'
import { type AdminApp, described, found, idParams, pageQuery, type RouteContext, sendFile } from '../routes.js'
import { exampleParams, judgeFor, readCase, readKeptExample } from './finding-context.js'

const coveredSchema = z.array(z.object({ at: z.string(), by: z.enum(['rule', 'order', 'waiver']) }))
const exampleViewSchema = exampleSchema.extend({
  covered: z
    .object({ legacy: coveredSchema, candidate: coveredSchema })
    .describe('The paths that the rules and waivers now in force speak for'),
})
export type ExampleView = z.infer<typeof exampleViewSchema>

export function findingRoutes(app: AdminApp, context: RouteContext): void {
  const { store } = context
  const readOne = async (id: string): Promise<Finding> =>
    found((await store.transaction((sql) => readFindings(sql, { id, limit: 1, offset: 0 })))[0], 'finding')

  async function examplesOf(finding: Finding): Promise<(Example & { id: string })[]> {
    const examples = []
    for (const { id } of finding.examples) {
      const example = await store.transaction((sql) => readExample(sql, id))
      if (example) examples.push({ id, ...example })
    }
    return examples
  }

  app.get(
    '/findings',
    described('Findings: the open ones first, and of those the commonest', {
      querystring: pageQuery.extend({
        api: idParams.shape.id.optional(),
        cause: idParams.shape.id.optional(),
        state: findingStateSchema.optional(),
      }),
      response: { 200: z.object({ total: z.int(), findings: z.array(findingSchema) }) },
    }),
    ({ query: { api, cause, ...rest } }) => {
      const filter = { apiId: api, causeId: cause, ...rest }
      return store.transaction(async (sql) => ({
        total: await countFindings(sql, filter),
        findings: await readFindings(sql, filter),
      }))
    },
  )

  app.get(
    '/findings/:id',
    described('One finding, with its masked examples', {
      params: idParams,
      querystring: z.object({ examples: z.enum(['full', 'summary']).default('full') }),
      response: {
        200: z.union([
          findingSchema,
          findingSchema.extend({ examples: z.array(exampleSchema.extend({ id: z.string() })) }),
        ]),
      },
    }),
    async ({ params: { id }, query }) => {
      const finding = await readOne(id)
      return query.examples === 'summary' ? finding : { ...finding, examples: await examplesOf(finding) }
    },
  )

  app.get(
    '/findings/:id/export',
    described('The masked examples, as JSON Lines for `understudy replay`', { params: idParams }),
    async ({ params: { id } }, reply) => {
      const lines = exportExamples(await examplesOf(await readOne(id)))
      return sendFile(reply, `finding-${id}.jsonl`, 'application/x-ndjson', lines)
    },
  )

  app.get(
    '/findings/:id/examples/:example',
    described('One masked example', { params: exampleParams, response: { 200: exampleViewSchema } }),
    async ({ params }) => {
      const subject = await store.transaction((sql) => readCase(sql, context, params.id))
      const example = await readKeptExample(store, params)
      return { ...example, covered: coveredIn(judgeFor(context, subject), example, Date.now()) }
    },
  )
}
