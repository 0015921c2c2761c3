import type { Block, Document } from '../document.js'
import { cellText, isNumeric, visible } from '../wording.js'

/** A longer cell pushes its own row along, and leaves the others as they are. */
const MAX_COLUMN_WIDTH = 60
/** Slack splits a message of more than 4,000 characters, which would cut the code block in two. */
const MAX_SLACK_LENGTH = 3500

/** For a terminal or a log: aligned columns, no colour, and no control character but the line feed. */
export function renderText({ title, subtitle, sections }: Document): string {
  const head = [title, ...(subtitle ? [subtitle] : [])].map(visible).join('\n')
  const body = sections.map((section) =>
    [visible(section.title), ...section.blocks.flatMap(blockLines).map((line) => `  ${line}`.trimEnd())].join('\n'),
  )
  return `${[head, ...body].join('\n\n')}\n`
}

function blockLines(block: Block): string[] {
  if (block.type === 'paragraph') return [visible(block.text)]
  if (block.type === 'figures') return block.figures.map(({ label, value }) => `${visible(label)}: ${cellText(value)}`)
  const rows = [block.columns, ...block.rows].map((row) => row.map(cellText))
  const pads = block.columns.map((_, column) => {
    const widest = rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0)
    const width = Math.min(widest, MAX_COLUMN_WIDTH)
    const right = isNumeric(block.rows, column)
    return (text: string): string => (right ? text.padStart(width) : text.padEnd(width))
  })
  return rows.map((row) => row.map((text, column) => pads[column]?.(text) ?? text).join('  '))
}

export interface SlackMessage {
  text: string
  unfurl_links: false
}

/**
 * The body of a call to an incoming webhook. All of the document stands in one code block, where neither Slack nor
 * Mattermost formats or mentions. `link` is the caller's own URL, and follows the block.
 */
export function renderSlack(document: Document, link?: string): SlackMessage {
  const whole = renderText(document)
    .replaceAll('`', 'ˋ')
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;')
  const cut =
    whole.length > MAX_SLACK_LENGTH ? `${whole.slice(0, whole.lastIndexOf('\n', MAX_SLACK_LENGTH) + 1)}…\n` : whole
  return { text: `\`\`\`\n${cut}\`\`\`${link ? `\n${link}` : ''}`, unfurl_links: false }
}
