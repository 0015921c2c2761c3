import type { z } from 'zod'

/** A mistake that the user can mend. Its message names the place and the fix, and is shown without a stack. */
export class UsageError extends Error {
  override name = 'UsageError'
}

/** A path into a document as people write it: `apis[2].window.zone`. */
export function placeOf(path: readonly PropertyKey[]): string {
  return path.map((key, i) => (typeof key === 'number' ? `[${key}]` : `${i ? '.' : ''}${String(key)}`)).join('')
}

/** Parses `input`, or throws a `UsageError` about its first fault. `where` turns the fault's path into a prefix. */
export function parseOrExplain<T extends z.ZodType>(
  schema: T,
  input: unknown,
  where: (path: PropertyKey[]) => string,
): z.output<T> {
  const result = schema.safeParse(input, { error: explain })
  if (result.success) return result.data
  const issue = result.error.issues.find(({ code }) => code === 'unrecognized_keys') ?? result.error.issues[0]
  const path = [...(issue?.path ?? []), ...(issue?.code === 'unrecognized_keys' ? issue.keys.slice(0, 1) : [])]
  throw new UsageError(`${where(path)} ${issue?.message}`)
}

/** Phrases a fault so that it can follow the name of its place. */
export function explain(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case 'unrecognized_keys': {
      const known = Object.keys((issue.inst as z.ZodObject | undefined)?.shape ?? {})
      return `is not known here; use one of ${known.join(', ')}`
    }
    case 'invalid_type': {
      const expected = { object: 'a map of settings', array: 'a list', int: 'a whole number' }[issue.expected as string]
      return issue.input === undefined ? 'is required' : `must be ${expected ?? `a ${issue.expected}`}`
    }
    case 'invalid_value':
      return `must be one of ${issue.values.join(', ')}`
    case 'invalid_union':
      return Array.isArray(issue.options) ? `must be one of ${issue.options.join(', ')}` : undefined
    case 'too_big':
      return issue.origin === 'number'
        ? `must be at most ${issue.maximum}`
        : `is too long; the limit is ${issue.maximum}`
    case 'too_small':
      if (issue.origin !== 'number') return 'must not be empty'
      return `must be ${issue.inclusive ? 'at least' : 'above'} ${issue.minimum}`
    default:
      return undefined
  }
}
