import type { Block, Cell, Document } from '../document.js'
import { cellText, isNumeric } from '../wording.js'

const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' }

/** CommonMark with GitHub's tables. */
export function renderMarkdown({ title, subtitle, sections }: Document): string {
  const parts = [
    `# ${escaped(title)}`,
    ...(subtitle ? [paragraph(subtitle)] : []),
    ...sections.flatMap((section) => [`## ${escaped(section.title)}`, ...section.blocks.map(blockMarkdown)]),
  ]
  return `${parts.join('\n\n')}\n`
}

function blockMarkdown(block: Block): string {
  if (block.type === 'paragraph') return paragraph(block.text)
  if (block.type === 'figures') {
    return block.figures.map(({ label, value }) => `- ${paragraph(label)}: ${escaped(value)}`).join('\n')
  }
  const rule = block.columns.map((_, column) => (isNumeric(block.rows, column) ? '--:' : '---'))
  const lines = [block.columns.map(escaped), rule, ...block.rows.map((row) => row.map(escaped))]
  return lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n')
}

/** At the start of a line, these would begin a list or a rule too. */
function paragraph(text: string): string {
  return escaped(text.trimStart()).replace(/^[-+=]|(?<=^\d+)[.)]/, '\\$&')
}

function escaped(cell: Cell): string {
  return cellText(cell)
    .replace(/[\\`*_[\]|~#$@]|:(?=\/\/)|(?<=www)\./gi, '\\$&')
    .replace(/[&<>]/g, (character) => ENTITIES[character] as string)
}
