import { z } from 'zod'

const HINT = 'must be a share from 0 to 1, such as 0.25, or a percentage such as 25%'

/** A share from `least` to 1. It may be typed as a percentage. */
export function shareSchema(least = 0): z.ZodType<number> {
  return z.preprocess(
    (typed) => {
      const percent = typeof typed === 'string' && /^\s*(\d+(?:\.\d+)?)\s*%\s*$/.exec(typed)?.[1]
      return percent ? Number(`${percent}e-2`) : typed
    },
    z.number(HINT).min(least).max(1, HINT),
  )
}
