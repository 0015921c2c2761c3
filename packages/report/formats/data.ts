import { stringify } from 'csv-stringify/sync'
import type { Block, Cell, Document } from '../document.js'

type Plain = string | number

/** The document without its looks: a table is a list of objects, keyed by its columns. */
export function renderJson({ title, subtitle, sections }: Document): string {
  const data = sections.map((section) => ({
    title: section.title,
    notes: section.blocks.flatMap((block) => (block.type === 'paragraph' ? block.text : [])),
    figures: Object.fromEntries(section.blocks.flatMap(figuresOf)),
    rows: section.blocks.flatMap(recordsOf).map(Object.fromEntries),
  }))
  return `${JSON.stringify({ title, subtitle, sections: data }, null, 2).replaceAll('<', '\\u003c')}\n`
}

/** One rectangle: each row names its section, and fills the columns that it has. A formula is kept as text. */
export function renderCsv({ sections }: Document): string {
  const records = sections.flatMap(({ title, blocks }) =>
    blocks
      .flatMap((block): [string, Plain][][] => {
        if (block.type === 'paragraph') return [[['Note', block.text]]]
        return block.type === 'figures' ? [figuresOf(block)] : recordsOf(block)
      })
      .map((fields) => new Map<string, Plain>([['Section', title], ...fields])),
  )
  const columns = [...new Set(records.flatMap((record) => [...record.keys()]))]
  const rows = records.map((record) => columns.map((column) => record.get(column)))
  // Without the byte order mark, Excel reads UTF-8 in the machine's own code page.
  return stringify([columns, ...rows], { escape_formulas: true, bom: true, quoted_string: true })
}

function figuresOf(block: Block): [string, Plain][] {
  return block.type === 'figures' ? block.figures.map(({ label, value }) => [label, plain(value)]) : []
}

function recordsOf(block: Block): [string, Plain][][] {
  if (block.type !== 'table') return []
  return block.rows.map((row) => block.columns.map((column, index) => [column, plain(row[index] ?? '')]))
}

function plain(cell: Cell): Plain {
  return typeof cell === 'object' ? cell.text : cell
}
