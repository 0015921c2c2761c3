import { wordSet } from '../../runtime/word-set.js'
import { type Token, walk } from './tokens.js'

/** A piece of a statement in its own spelling, with the positions of the parameters in it. */
export interface Fragment {
  sql: string
  positions: number[]
}

/** What may stand before a parenthesis, and neither writes nor gives another value the second time. */
const HARMLESS = wordSet(
  `ABS ADDDATE AGAINST ALL AND ANY AS ASCII AVG BETWEEN BINARY BIN_TO_UUID BY CASE CAST CEIL CEILING CHAR CHAR_LENGTH COALESCE
  COLUMNS CONCAT CONCAT_WS CONVERT CONVERT_TZ COUNT CRC32 CURDATE CURRENT_DATE CURRENT_TIMESTAMP CURRENT_USER CURTIME DATABASE DATE
  DATEDIFF DATETIME DATE_ADD DATE_FORMAT DATE_SUB DAY DAYOFWEEK DECIMAL DENSE_RANK DISTINCT DIV ELSE ELT EXCEPT EXISTS EXTRACT FIELD
  FIND_IN_SET FLOOR FORMAT FROM FROM_UNIXTIME GREATEST GROUP_CONCAT HAVING HEX HOUR IF IFNULL IN INDEX INSTR INTERSECT INTERVAL ISNULL
  JOIN JSON_ARRAY JSON_ARRAYAGG JSON_CONTAINS JSON_EXTRACT JSON_LENGTH JSON_OBJECT JSON_SET JSON_TABLE JSON_UNQUOTE JSON_VALUE KEY LAG
  LAST_DAY LATERAL LEAD LEAST LEFT LENGTH LIKE LOCATE LOWER LPAD LTRIM MATCH MAX MD5 MIN MINUTE MOD MONTH NOT NOW NULLIF ON OR OVER
  PARTITION POW POWER RANK REPEAT REPLACE REVERSE RIGHT ROUND ROW ROW_NUMBER RPAD RTRIM SELECT SHA1 SHA2 SIGN SOME STR_TO_DATE SUBDATE
  SUBSTR SUBSTRING SUBSTRING_INDEX SUM THEN TIME TIMESTAMP TIMESTAMPADD TIMESTAMPDIFF TRIM TRUNCATE UNHEX UNION UNIX_TIMESTAMP UPPER
  USING UTC_DATE UTC_TIMESTAMP UUID_TO_BIN VALUES VERSION WHEN WHERE XOR YEAR`,
)

/** The functions that `tokens` call, in lower case, apart from the harmless ones. */
export function callsIn(tokens: Token[]): string[] {
  const calls = new Set<string>()
  walk(tokens, ({ kind, keyword = '', text }, next) => {
    if (next?.inner && (kind === 'word' || kind === 'name') && !HARMLESS.has(keyword)) {
      calls.add(text.replaceAll('`', '').toLowerCase())
    }
  })
  return [...calls]
}

/** The text of `tokens`. Undefined if evaluating it a second time, outside its statement, is not safe. */
export function fragmentOf(sql: string, tokens: Token[]): Fragment | undefined {
  const positions: number[] = []
  let repeatable = callsIn(tokens).length === 0
  walk(tokens, ({ position, text, keyword }, next) => {
    if (position !== undefined) positions.push(position)
    if (text === ':=' || keyword === 'DEFAULT' || keyword === 'NEXTVAL') repeatable = false
    if (keyword === 'NEXT' && next?.keyword === 'VALUE') repeatable = false
  })
  return repeatable ? { sql: sql.slice(tokens[0]?.start ?? 0, tokens.at(-1)?.end ?? 0), positions } : undefined
}

export function joined(parts: (Fragment | string)[], separator = ' '): Fragment {
  return {
    sql: parts.map((part) => (typeof part === 'string' ? part : part.sql)).join(separator),
    positions: parts.flatMap((part) => (typeof part === 'string' ? [] : part.positions)),
  }
}
