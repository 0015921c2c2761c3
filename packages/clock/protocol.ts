/** Carries the simulated time, in ISO 8601, on each request of a scenario. */
export const CLOCK_HEADER = 'x-understudy-now'

/** What a scenario sets for the processes that it starts. */
export const CLOCK_VARIABLES = {
  /** Set, to anything, only under a scenario. Without it no header moves the clock. */
  simulated: 'UNDERSTUDY_CLOCK',
  /** The simulated time at which the process was started. */
  started: 'UNDERSTUDY_NOW',
  redis: 'UNDERSTUDY_CLOCK_REDIS',
  key: 'UNDERSTUDY_CLOCK_KEY',
} as const
