import { stringify } from 'yaml'
import { z } from 'zod'
import { maskEditionSchema, shapeNotesSchema } from '../../model/verdicts/example.js'
import { rowSchema, tableFactsSchema } from '../../model/writes/row-change.js'

const message = { headers: z.array(z.string()).optional(), body: z.string().optional() }

const keptStepSchema = z.strictObject({
  step: z.string(),
  from: z.iso.datetime(),
  ms: z.number().min(0),
  /** A shell step's status is its exit status. */
  response: z.strictObject({ status: z.int(), ...message }).optional(),
  /** An update has only the columns that changed, and a delete only the key. */
  rows: z
    .array(
      z.strictObject({ table: z.string(), key: rowSchema, before: rowSchema.optional(), after: rowSchema.optional() }),
    )
    .optional(),
  calls: z.array(z.strictObject({ stub: z.string(), method: z.string(), url: z.string(), ...message })).optional(),
  ...shapeNotesSchema.omit({ tried: true }).shape,
})
/** What one step showed, masked. Headers are lines of `name: value`. */
export type KeptStep = z.infer<typeof keptStepSchema>
export type KeptMessage = Pick<NonNullable<KeptStep['response']>, 'headers' | 'body'>

const provenanceSchema = z.strictObject({
  build: z.string(),
  dataSet: z.string(),
  /** Of the steps, the stubs and the masking. */
  scenario: z.string(),
  maskKey: z.string(),
  maskEdition: maskEditionSchema,
  run: z.string(),
  at: z.iso.datetime(),
})
export type Provenance = z.infer<typeof provenanceSchema>

export const baselineSchema = z
  .strictObject({
    provenance: provenanceSchema,
    steps: z.array(keptStepSchema).min(1),
    tables: z.array(tableFactsSchema),
  })
  .refine(
    ({ steps, tables }) =>
      steps.every(({ rows = [] }) => rows.every(({ table }) => tables.some(({ name }) => name === table))),
    'has rows of a table that it does not describe. Record it again',
  )
export type Baseline = z.infer<typeof baselineSchema>

/** The content of a baseline file. */
export function baselineText({ provenance, steps, tables }: Baseline): string {
  const options = { lineWidth: 0, aliasDuplicateObjects: false }
  return [
    '# What legacy did. Written by `understudy record`; the gate refuses edits.\n',
    stringify({ provenance, steps }, options),
    `tables: [${tables.map((table) => `\n  ${JSON.stringify(table)}`)} ]\n`,
  ].join('')
}
