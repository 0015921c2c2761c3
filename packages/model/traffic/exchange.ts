import type { HeaderList } from './headers.js'

export interface CapturedRequest {
  method: string
  /** Path and query, exactly as the client sent them. */
  url: string
  headers: HeaderList
  body: Buffer
}

/** What one system did. The body is as it was sent: without chunk framing, but still content-encoded. */
export interface Observation {
  status: number
  headers: HeaderList
  body: Buffer
}

/** An observation whose body may still be in the pieces in which it came. Joining them would copy a large body once more. */
export interface ChunkedObservation extends Omit<Observation, 'body'> {
  body: Buffer | Buffer[]
}

/** One request with legacy's response. */
export interface Exchange<Response = Observation> {
  /** When legacy finished answering, in milliseconds since the epoch. */
  at: number
  /** How long legacy took, if that is known. */
  latencyMs?: number
  request: CapturedRequest
  response: Response
  /** The API is cut over, and `response` is the candidate's. It is legacy that is to be asked. */
  byCandidate?: true
  /** For a write: what became of its rehearsal, in the form of `writeRehearsalReport`. */
  rehearsal?: Buffer
}
