import type { Block, Cell, Document } from '../document.js'
import { cellText, isNumeric } from '../wording.js'

const STYLE = `
:root{color-scheme:light dark}
body{font:14px/1.5 system-ui,sans-serif;max-width:72rem;margin:2.5rem auto;padding:0 1.5rem}
h1{font-size:1.5rem;margin:0}h2{font-size:1.05rem;margin:2rem 0 .5rem;overflow-wrap:anywhere}
table{border-collapse:collapse;width:100%;margin:.5rem 0}
th,td{text-align:left;vertical-align:top;padding:.35rem .75rem .35rem 0;border-bottom:1px solid #8884}
th,dt{font-size:.8rem;font-weight:500}code{font:.92em ui-monospace,monospace;overflow-wrap:anywhere}
dl{display:flex;flex-wrap:wrap;gap:1rem 2.5rem}dd{margin:0;font-size:1.35rem;font-weight:600}
.right{text-align:right;font-variant-numeric:tabular-nums}th,dt,.muted{color:light-dark(#59636e,#9aa5b1)}
.good{color:light-dark(#14704a,#58c797)}.bad{color:light-dark(#b3261e,#ff8a80)}.warn{color:light-dark(#8a5a00,#e6b450)}`

/** One page that needs no other file, and can run no script. */
export function renderHtml({ title, subtitle, sections }: Document): string {
  return [
    '<!doctype html><html lang="en"><head><meta charset="utf-8">',
    `<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">`,
    '<meta name="viewport" content="width=device-width, initial-scale=1">',
    `<title>${escaped(title)}</title><style>${STYLE}</style></head><body><main><h1>${escaped(title)}</h1>`,
    ...(subtitle ? [`<p class="muted">${escaped(subtitle)}</p>`] : []),
    ...sections.flatMap((section) => [`<h2>${escaped(section.title)}</h2>`, ...section.blocks.map(blockHtml)]),
    '</main></body></html>\n',
  ].join('\n')
}

function blockHtml(block: Block): string {
  if (block.type === 'paragraph') return `<p>${cellHtml(block)}</p>`
  if (block.type === 'figures') {
    const items = block.figures.map(({ label, value }) => `<dt>${escaped(label)}</dt><dd>${cellHtml(value)}</dd>`)
    return `<dl><div>${items.join('</div><div>')}</div></dl>`
  }
  const align = block.columns.map((_, column) => (isNumeric(block.rows, column) ? ' class="right"' : ''))
  const row = (tag: string, cells: Cell[]): string =>
    `<tr>${cells.map((cell, column) => `<${tag}${align[column] ?? ''}>${cellHtml(cell)}</${tag}>`).join('')}</tr>`
  const body = block.rows.map((cells) => row('td', cells)).join('\n')
  return `<table><thead>${row('th', block.columns)}</thead><tbody>\n${body}\n</tbody></table>`
}

function cellHtml(cell: Cell): string {
  if (typeof cell !== 'object') return escaped(cell)
  const tag = cell.code ? 'code' : 'span'
  return `<${tag}${cell.tone ? ` class="${cell.tone}"` : ''}>${escaped(cell)}</${tag}>`
}

function escaped(cell: Cell): string {
  return cellText(cell).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`)
}
