/** The protocol's name for what went wrong, such as `MESSAGE_TOO_LARGE`, from under kafkajs's wrappers. */
export function errorType(error: unknown): string | undefined {
  const { type, cause, errors } = error as { type?: string; cause?: unknown; errors?: unknown[] }
  const inner = cause ?? errors?.[0]
  return type ?? (inner ? errorType(inner) : undefined)
}
