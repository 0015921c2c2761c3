// Apart from the schema, which needs Node, because the console shows them too.
export const DEFAULT_MAX_ERROR_RATE = 0.05
export const DEFAULT_MAX_LATENCY_MS = 2000
