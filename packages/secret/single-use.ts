/** Gives a function that accepts each sealed command once, until it expires, and otherwise says why not. */
export function singleUse(): (command: { id: string; expires: number }) => 'expired' | 'reused' | undefined {
  const expiries = new Map<string, number>()
  return (command) => {
    const now = Date.now()
    if (command.expires <= now) return 'expired'
    for (const [id, expires] of expiries) {
      if (expires > now) break
      expiries.delete(id)
    }
    if (expiries.has(command.id)) return 'reused'
    expiries.set(command.id, command.expires)
    return undefined
  }
}
