import { NO_BYTES } from '../http/message.js'
import { readHarEntry } from './har-entry.js'
import { attempt, type Emit, gatherer, type Reader, TOO_LARGE } from './recorded.js'

const QUOTE = 0x22
const BACKSLASH = 0x5c
const LINE_FEED = 0x0a
const COMMA = 0x2c
/** With the bit 0x20 set, a square bracket is a curly one. */
const OPEN = 0x7b
const CLOSE = 0x7d
/** Inside the document, `log` and `entries`. */
const LIST_DEPTH = 3
const MAX_KEY_LENGTH = 10

/**
 * HAR: finds the items of `log.entries` by counting brackets, and parses each alone. So memory follows the largest
 * entry, and one that is not JSON costs no other.
 */
export function harReader(emit: Emit): Reader {
  const gathered = gatherer()
  /** The last string at each depth above the entries, which before a bracket is its key. */
  const keys = ['', '', '']
  let depth = 0
  let inString = false
  let escaped = false
  let inList = false
  let sawList = false
  let strays = false
  let number = 0

  function finish(entry: Buffer | undefined): void {
    const position = `entry ${++number}`
    emit(entry ? attempt(position, () => readHarEntry(entry)) : { position, broken: TOO_LARGE })
  }

  /** Gives the index after the string's end, or the chunk's. */
  function skipString(chunk: Buffer, from: number): number {
    let i = escaped ? from + 1 : from
    const { length } = chunk
    while (i < length) {
      const byte = chunk[i++]
      if (byte === BACKSLASH) i++
      // No string holds a line feed, so one that lost its quote ends there.
      else if (byte === QUOTE || byte === LINE_FEED) {
        inString = false
        break
      }
    }
    escaped = i > chunk.length
    const end = Math.min(i, chunk.length)
    if (depth < LIST_DEPTH && (keys[depth] as string).length < MAX_KEY_LENGTH) {
      keys[depth] += chunk.toString('latin1', from, Math.min(end, from + MAX_KEY_LENGTH))
    }
    return end
  }

  /** An item such as `null`. */
  function endStray(): void {
    if (strays) emit({ position: `entry ${++number}`, broken: 'not an object' })
    strays = false
  }

  return {
    push(chunk) {
      let start = 0
      const { length } = chunk
      for (let i = inString ? skipString(chunk, 0) : 0; i < length; ) {
        const byte = chunk[i++] as number
        if (byte <= 0x20) continue
        const betweenEntries = inList && depth === LIST_DEPTH
        if ((byte | 0x20) === OPEN) {
          if (betweenEntries) start = i - 1
          else if (depth === LIST_DEPTH - 1) inList = byte !== OPEN && keys[1] === 'log"' && keys[2] === 'entries"'
          sawList ||= inList
          depth++
        } else if ((byte | 0x20) === CLOSE) {
          depth = Math.max(0, depth - 1)
          if (betweenEntries) {
            endStray()
            inList = false
            // A curly bracket cannot end a list: an entry has lost its own opening one.
            if (byte === CLOSE) sawList = false
          } else if (inList && depth === LIST_DEPTH) finish(gathered.take(chunk.subarray(start, i)))
        } else {
          if (byte === QUOTE) {
            inString = true
            if (depth < LIST_DEPTH) keys[depth] = ''
            i = skipString(chunk, i)
          }
          if (betweenEntries && byte === COMMA) endStray()
          else if (betweenEntries) strays = true
        }
      }
      if (inList && depth > LIST_DEPTH) gathered.add(chunk.subarray(start))
    },
    end() {
      gathered.take(NO_BYTES)
      if (sawList && depth === 0) return
      const broken =
        sawList || number > 0
          ? 'the file is cut short, or its quotes or brackets do not pair up'
          : 'the file has no list log.entries'
      emit({ position: `entry ${number + 1}`, broken, endsFile: true })
    },
  }
}
