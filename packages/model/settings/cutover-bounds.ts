// Apart from the schema, which needs Node, because the console shows them too.
export const DEFAULT_MAX_ERROR_RATE = 0.05
export const DEFAULT_MAX_LATENCY_MS = 2000

/** What the candidate did, for each cause of a rollback. */
export const ROLLBACK_WORDS = {
  errors: 'failed too many requests',
  latency: 'answered too many requests slowly',
  refusals: 'refused far more requests than legacy does',
  mismatches: "gave too many answers that differ from legacy's",
}
