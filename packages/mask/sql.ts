/** A quoted name, a word or a placeholder, which stay; else a comment or a literal. An unclosed one runs to the end. */
const PIECE =
  /("(?:[^"]|"")*"|(?![eE]')[\p{L}_][\p{L}\p{N}_$]*|\$\d+)|(--.*|\/\*[\s\S]*?(?:\*\/|$))|[eE]'(?:[^'\\]+|\\[\s\S]|'')*'?|'(?:[^']+|'')*'?|(\$\w*\$)[\s\S]*?(?:\3|$)|\.?\d[\w.]*/gu

/** A statement without its comments, and with `?` for each literal. Nothing says which column a literal is for. */
export function withoutLiterals(sql: string): string {
  return sql.replace(PIECE, (_, kept?: string, comment?: string) => kept ?? (comment ? '' : '?'))
}
