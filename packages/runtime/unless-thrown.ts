/** What `work` gives, or undefined if it throws. For a parser or a check whose error says nothing that is wanted. */
export function unlessThrown<T>(work: () => T): T | undefined {
  try {
    return work()
  } catch {
    return undefined
  }
}
