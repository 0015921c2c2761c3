import { readPlainExchange } from './plain.js'
import { attempt, type Emit, isBlank, type Reader, splitAt, TOO_LARGE } from './recorded.js'

/** JSON Lines: one plain exchange on each line. */
export function linesReader(emit: Emit): Reader {
  return splitAt(Buffer.from('\n'), (line, number) => {
    const position = `line ${number}`
    if (!line) emit({ position, broken: TOO_LARGE })
    else if (!isBlank(line)) emit(attempt(position, () => readPlainExchange(line)))
  })
}
