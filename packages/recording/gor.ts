import { UnreadableError } from '../runtime/unreadable.js'
import { isInterim, readRequest, readResponse } from './raw-http.js'
import { attempt, type Emit, isBlank, type Reader, type Recorded, splitAt, TOO_LARGE } from './recorded.js'

/** Without the line end after it, which a file may lack or have as CR LF. */
export const GOR_SEPARATOR: Buffer = Buffer.from('\n🐵🙈🙉')
/** `type id nanoseconds [latency]` */
export const GOR_HEADER = /^\s*([123]) (\S+) (-?\d{1,19})(?: (-?\d{1,19}))? ?\r?\n/
/** What may wait for its other half. Past this, the oldest half of it is given up on. */
const MAX_WAITING_BYTES = 20 * 2 ** 20
/** What each is charged beyond its bytes, so that no more than ten thousand wait. */
const WAITING_OVERHEAD = 2048

interface Half {
  isRequest: boolean
  number: number
  startMs: number
  endMs: number
  /** One character per byte. A view would keep the whole of its chunk in memory. */
  message: string
}

/** GoReplay: pairs each request with its response, in whichever order and however far apart they come. */
export function gorReader(emit: Emit): Reader {
  const waiting = new Map<string, Half>()
  let waitingBytes = 0

  function take(id: string, half: Half): Half {
    waiting.delete(id)
    waitingBytes -= half.message.length + WAITING_OVERHEAD
    return half
  }

  function giveUpDownTo(bytes: number): void {
    for (const [id, half] of waiting) {
      if (waitingBytes <= bytes) return
      emit(unpaired(take(id, half)))
    }
  }

  function read(record: Buffer, number: number): void {
    const [header, type, id = '', time, latency = 0] = GOR_HEADER.exec(record.toString('latin1', 0, 200)) ?? []
    if (!header) throw new UnreadableError('the first line is not "type id nanoseconds"')
    // The separator of a file with CR LF line ends leaves its first byte behind.
    const bytes = record.subarray(header.length, header.endsWith('\r\n') && record.at(-1) === 0x0d ? -1 : undefined)
    // Type 3 is what some earlier candidate answered.
    if (type === '3' || (type === '2' && isInterim(bytes))) return
    const startMs = Number(time) / 1e6
    const half = { isRequest: type === '1', number, startMs, endMs: startMs + Math.max(0, Number(latency)) / 1e6 }
    const other = waiting.get(id)
    if (other) take(id, other)
    if (other && other.isRequest !== half.isRequest) {
      const theirs = { ...other, bytes: Buffer.from(other.message, 'latin1') }
      emit(half.isRequest ? paired({ ...half, bytes }, theirs) : paired(theirs, { ...half, bytes }))
      return
    }
    if (other) emit(unpaired(other))
    waiting.set(id, { ...half, message: bytes.toString('latin1') })
    waitingBytes += bytes.length + WAITING_OVERHEAD
    if (waitingBytes > MAX_WAITING_BYTES) giveUpDownTo(MAX_WAITING_BYTES / 2)
  }

  const splitter = splitAt(GOR_SEPARATOR, (record, number) => {
    try {
      if (!record) throw new UnreadableError(TOO_LARGE)
      if (!isBlank(record)) read(record, number)
    } catch (error) {
      if (!(error instanceof UnreadableError)) throw error
      emit({ position: `record ${number}`, broken: error.message })
    }
  })
  return {
    push: splitter.push,
    end() {
      splitter.end()
      giveUpDownTo(0)
    },
  }
}

type Whole = Omit<Half, 'message'> & { bytes: Buffer }

function paired(asked: Whole, answered: Whole): Recorded {
  let atFault = asked
  const recorded = attempt(`record ${asked.number}`, () => {
    const request = readRequest(asked.bytes)
    atFault = answered
    const response = readResponse(answered.bytes, request.method)
    if (response.status === 101) return { request, skipped: 'stream' }
    return { at: answered.endMs, latencyMs: Math.max(0, answered.endMs - asked.startMs), request, response }
  })
  return 'broken' in recorded ? { ...recorded, position: `record ${atFault.number}` } : recorded
}

function unpaired({ isRequest, number, message }: Half): Recorded {
  return attempt(`record ${number}`, () => {
    if (!isRequest) throw new UnreadableError('a response whose request is not in the file')
    return { request: readRequest(Buffer.from(message, 'latin1')), skipped: 'no-response' }
  })
}
