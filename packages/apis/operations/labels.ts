/** What a request asks of an endpoint that serves many operations. */
export interface Operation {
  /** Such as `query Holdings` or `getBalance`. */
  label: string
  /** The label of each operation in the request. Only a batch has several. */
  members: string[]
  /** Given for GraphQL: the fields that the answer's `data` will have, as far as the request shows them. */
  fields?: string[]
}

const MAX_LABEL_LENGTH = 200
const NAME = /^[\p{L}\p{N}_$][\p{L}\p{M}\p{N}_$.:/#-]{0,127}$/u

/** Whether a client's text can stand in an API's name, as one word. */
export function isName(text: unknown): text is string {
  return typeof text === 'string' && NAME.test(text)
}

/** A label with a list of names in a fixed order, or undefined if it would be too long to read. */
export function listing(before: string, names: string[], after = ''): string | undefined {
  const label = before + [...new Set(names)].sort().join(',') + after
  return label.length <= MAX_LABEL_LENGTH ? label : undefined
}
