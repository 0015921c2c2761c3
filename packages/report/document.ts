import { z } from 'zod'

const toneSchema = z.enum(['good', 'bad', 'warn', 'muted'])
export type Tone = z.infer<typeof toneSchema>

const cellSchema = z.union([
  z.string(),
  z.number(),
  z.object({ text: z.string(), code: z.boolean().optional(), tone: toneSchema.optional() }),
])
export type Cell = z.infer<typeof cellSchema>

const blockSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('paragraph'), text: z.string(), tone: toneSchema.optional() }),
  z.object({ type: z.literal('figures'), figures: z.array(z.object({ label: z.string(), value: cellSchema })) }),
  z.object({ type: z.literal('table'), columns: z.array(z.string()), rows: z.array(z.array(cellSchema)) }),
])
export type Block = z.infer<typeof blockSchema>

/** What every renderer takes. No string in it is ever markup, so any may come from traffic. */
export const documentSchema = z.object({
  title: z.string(),
  subtitle: z.string().optional(),
  sections: z.array(z.object({ title: z.string(), blocks: z.array(blockSchema) })),
})
export type Document = z.infer<typeof documentSchema>
export type Section = Document['sections'][number]

export function code(text: string, tone?: Tone): Cell {
  return { text, code: true, tone }
}

export function paragraph(text: string, tone?: Tone): Block {
  return { type: 'paragraph', text, tone }
}

/** A table, or the sentence `otherwise` if it would have no rows. */
export function tableOr(otherwise: string, columns: string[], rows: Cell[][]): Block {
  return rows.length > 0 ? { type: 'table', columns, rows } : paragraph(otherwise, 'muted')
}
