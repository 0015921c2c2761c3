import { parse } from 'csv-parse/sync'
import { stringify } from 'csv-stringify/sync'
import { unlessThrown } from '../../runtime/unless-thrown.js'
import { type BodyFormat, type Content, type Editor, nameCounter } from '../format.js'
import { addOccurrence, type Fields, newFields } from '../value.js'

const BYTE_ORDER_MARK = '\ufeff'
const MAX_TITLE_ROWS = 20

interface Table {
  /** A spreadsheet reads the file by it, so it is not dropped. */
  mark: string
  delimiter: string
  rows: string[][]
  /** The index of the row that names the columns, or -1. */
  header: number
}

/**
 * The body is a list of rows. Under a header, each row has its cells by the names of their columns, and the header
 * itself is one text, so that another order of columns or another delimiter is one difference. So is a title above it.
 */
export const csv: BodyFormat = {
  types: /[/+-](?:csv|(?:comma|tab)-separated-values)$/,
  read(content) {
    const table = tableOf(content)
    if (!table) return undefined
    const { rows, header, mark, delimiter } = table
    const names = rows[header]
    if (!names) return mark || delimiter !== usualDelimiter(content) ? undefined : rows
    const lineOf = (cells: string[]): string => textOf({ ...table, rows: [cells] }).slice(0, -1)
    return rows.map((cells, index) => (index <= header ? lineOf(cells) : fieldsOf(names, cells)))
  },
  print(content, editor) {
    const table = tableOf(content)
    if (!table) return undefined
    const { rows, header } = table
    const edited = rows.map((cells, i) => editRow(cells, i > header ? rows[header] : undefined, editor.item(i)))
    return textOf({ ...table, rows: edited })
  },
}

function tableOf(content: Content): Table | undefined {
  const whole = content.text()
  if (whole === undefined) return undefined
  const mark = whole.startsWith(BYTE_ORDER_MARK) ? BYTE_ORDER_MARK : ''
  const text = whole.slice(mark.length)
  const delimiter = delimiterOf(text, usualDelimiter(content))
  const options = { delimiter, record_delimiter: ['\r\n', '\n', '\r'], relax_column_count: true }
  const rows = unlessThrown(() => parse(text, options))
  return (
    rows && { mark, delimiter, rows, header: content.media.identity.includes('header=absent') ? -1 : headerOf(rows) }
  )
}

function usualDelimiter({ media }: Content): string {
  return media.type.includes('tab-') ? '\t' : ','
}

/** The commonest one in the first line that has any. */
function delimiterOf(text: string, usual: string): string {
  const lines = text
    .slice(0, 10_000)
    .replace(/"[^"]*"/g, '')
    .split(/[\r\n]/)
  const line = lines.find((each) => /[,;\t|]/.test(each)) ?? ''
  const countOf = (delimiter: string): number => line.split(delimiter).length
  return [',', ';', '\t', '|'].reduce((best, each) => (countOf(each) > countOf(best) ? each : best), usual)
}

/** The table starts at the first row that is more than half full. If that starts with a number or holds an amount, it is data. */
function headerOf(rows: string[][]): number {
  const filled = rows.slice(0, MAX_TITLE_ROWS).map((cells) => cells.filter(Boolean).length)
  const index = filled.findIndex((count) => 2 * count > Math.max(...filled))
  const cells = rows[index] ?? []
  return /^\s*[-+]?\d/.test(cells[0] ?? '') || cells.some((cell) => /^[-+]?\d+[.,]\d+$/.test(cell)) ? -1 : index
}

function nameOf(names: string[], column: number): string {
  return names[column] ?? `column ${column + 1}`
}

function fieldsOf(names: string[], cells: string[]): Fields {
  const fields = newFields()
  for (const [column, cell] of cells.entries()) {
    const name = nameOf(names, column)
    if (name in fields) addOccurrence(fields, name, cell)
    else fields[name] = cell
  }
  return fields
}

function textOf({ mark, rows, delimiter }: Table): string {
  // A cell with another delimiter in it is quoted too, or it might decide which one the text has.
  return mark + stringify(rows, { delimiter, quoted_match: /[,;\t|\r]/ })
}

/** Goes to each cell by the path that it has in the tree, by which its differences are masked too. */
function editRow(cells: string[], names: string[] | undefined, editor: Editor): string[] {
  if (!names) return cells.map((cell, column) => editor.item(column).text(cell))
  const row = editor.among(() => names.map((name, column) => [name, cells[column]]))
  const countOf = nameCounter()
  return cells.map((cell, column) => {
    const name = nameOf(names, column)
    return row.member(name, countOf(name)).text(cell)
  })
}
