export interface Token {
  /** A `name` is in backticks. An `executable` is a comment that the server may run. */
  kind: 'word' | 'name' | 'string' | 'number' | 'variable' | 'parameter' | 'symbol' | 'executable' | 'group'
  start: number
  end: number
  text: string
  /** In capitals, if it is a word that may be a keyword. */
  keyword?: string
  /** What a group has between its parentheses. */
  inner?: Token[]
  /** Which of the statement's parameters it is. */
  position?: number
}

const WORD = '[\\w$\\u0080-\\uffff]'
const KINDS = [undefined, 'executable', 'number', 'word', 'variable', 'symbol'] as const
const TOKEN = new RegExp(
  [
    '([\\0- ]+|(?:#|--(?=[\\0- ]|$))[^\\n]*|/\\*(?!M?!)[^]*?(?:\\*/|$))',
    '(/\\*[^]*?(?:\\*/|$))',
    `((?:0x[\\da-fA-F]+|0b[01]+|(?:\\d+(?:\\.\\d*)?|\\.\\d+)(?:[eE][+-]?\\d+)?)(?!${WORD}))`,
    `(${WORD}+)`,
    '(@@?[\\w$.]*)',
    '(:=|[^])',
  ].join('|'),
  'y',
)
/** The server's own parser gives up long before. */
const MAX_DEPTH = 1000

/** Splits SQL as the server does, with parentheses as nested groups. Comments are left out. */
export function tokenize(sql: string, backslashEscapes: boolean): Token[] {
  const top: Token[] = []
  const open: Token[] = []
  let parameters = 0
  for (let start = 0, end = 0; start < sql.length; start = end) {
    const first = sql[start] as string
    const list = open.at(-1)?.inner ?? top
    let kind: Token['kind'] | undefined
    if ('\'"`'.includes(first)) {
      kind = first === '`' ? 'name' : 'string'
      end = endOfQuote(sql, start, backslashEscapes && kind === 'string')
    } else {
      TOKEN.lastIndex = start
      const match = TOKEN.exec(sql) as RegExpExecArray
      kind = KINDS[match.findIndex((part, i) => i > 0 && part !== undefined) - 1]
      end = TOKEN.lastIndex
    }
    if (!kind) continue
    const token: Token = { kind, start, end, text: sql.slice(start, end) }
    const closed = first === ')' && open.pop()
    if (closed) Object.assign(closed, { end, text: sql.slice(closed.start, end) })
    else list.push(token)
    if (kind === 'word' && list.at(-2)?.text !== '.') token.keyword = token.text.toUpperCase()
    else if (first === '?') Object.assign(token, { kind: 'parameter', position: parameters++ })
    else if (first === '(' && open.length < MAX_DEPTH) open.push(Object.assign(token, { kind: 'group', inner: [] }))
  }
  for (const unclosed of open) unclosed.end = sql.length
  return top
}

function endOfQuote(sql: string, start: number, escapes: boolean): number {
  const quote = sql[start]
  for (let at = start + 1; at < sql.length; at++) {
    if (escapes && sql[at] === '\\') at++
    else if (sql[at] === quote && sql[++at] !== quote) return at
  }
  return sql.length
}

/** Visits tokens at every depth, each with the one that follows it. */
export function walk(tokens: Token[], visit: (token: Token, next?: Token) => void): void {
  tokens.forEach((token, i) => {
    visit(token, tokens[i + 1])
    if (token.inner) walk(token.inner, visit)
  })
}

export function splitAt(tokens: Token[], symbol: string): Token[][] {
  const parts: Token[][] = [[]]
  for (const token of tokens) {
    if (token.text === symbol) parts.push([])
    else parts.at(-1)?.push(token)
  }
  return parts
}

/** The index of the first of these keywords, or the length if there is none. */
export function indexOfKeyword(tokens: Token[], ...keywords: string[]): number {
  const at = tokens.findIndex(({ keyword = '' }) => keywords.includes(keyword))
  return at < 0 ? tokens.length : at
}

/** Double quotes make a name under ANSI_QUOTES. */
export function nameIn(token: Token | undefined): string {
  const { text = '' } = token ?? {}
  const quote = text[0] as string
  return '`"'.includes(quote) ? text.slice(1, -1).replaceAll(quote + quote, quote) : text
}

/** The statement with no comment, and a question mark for each literal. */
export function withoutLiterals(tokens: Token[]): string {
  const shown = tokens.map(({ kind, text, inner, start }, i) => {
    const gap = start > (tokens[i - 1]?.end ?? start) ? ' ' : ''
    return gap + (inner ? `(${withoutLiterals(inner)})` : kind === 'string' || kind === 'number' ? '?' : text)
  })
  return shown.join('')
}
