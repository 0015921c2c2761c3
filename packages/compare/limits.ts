export const MAX_DECODED_BYTES = 32 * 1024 * 1024
export const MAX_DEPTH = 256
/** Differences are kept for this many places, so that a flood at one place cannot crowd out another. */
export const MAX_PLACES = 100
export const MAX_PER_PLACE = 10

/** A body is past a limit, so nothing can be said about its content. */
export class TooLarge extends Error {}
