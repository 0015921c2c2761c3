import { parse } from 'csv-parse/sync'
import { stringify } from 'csv-stringify/sync'
import { unlessThrown } from '../../runtime/unless-thrown.js'
import { type BodyFormat, type Content, type Editor, nameCounter } from '../format.js'
import { addOccurrence, type Fields, newFields } from '../value.js'

const BYTE_ORDER_MARK = '\ufeff'

interface Table {
  /** A spreadsheet reads the file by it, so it is not dropped. */
  mark: string
  delimiter: string
  rows: string[][]
  /** The first row, if that names the columns. */
  names?: string[]
}

/**
 * The body is a list of rows. Under a header, each row has its cells by the names of their columns, and the header
 * itself is the first item, as one text, so that another order of columns or another delimiter is one difference.
 */
export const csv: BodyFormat = {
  types: /[/+-](?:csv|(?:comma|tab)-separated-values)$/,
  read(content) {
    const table = tableOf(content)
    if (!table) return undefined
    const { rows, names, mark, delimiter } = table
    if (!names) return mark || delimiter !== usualDelimiter(content) ? undefined : rows
    const header = textOf({ ...table, rows: [names] }).slice(0, -1)
    return rows.map((cells, index) => (index === 0 ? header : fieldsOf(names, cells)))
  },
  print(content, editor) {
    const table = tableOf(content)
    const rows = table?.rows.map((cells, index) =>
      editRow(cells, index > 0 ? table.names : undefined, editor.item(index)),
    )
    return table && rows && textOf({ ...table, rows })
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
  const [first = []] = rows ?? []
  const hasHeader = !content.media.identity.includes('header=absent') && isHeader(first)
  return rows && { mark, delimiter, rows, names: hasHeader ? first : undefined }
}

function usualDelimiter({ media }: Content): string {
  return media.type.includes('tab-') ? '\t' : ','
}

/** The one that parts the first line most often. */
function delimiterOf(text: string, usual: string): string {
  const [line = ''] = text
    .slice(0, 10_000)
    .replace(/"[^"]*"/g, '')
    .split(/[\r\n]/, 1)
  const countOf = (delimiter: string): number => line.split(delimiter).length
  return [',', ';', '\t', '|'].reduce((best, each) => (countOf(each) > countOf(best) ? each : best), usual)
}

/** A first line that starts with a number, or holds an amount, is data. */
function isHeader(cells: string[]): boolean {
  return !/^\s*[-+]?\d/.test(cells[0] ?? '') && !cells.some((cell) => /^[-+]?\d+[.,]\d+$/.test(cell))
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
