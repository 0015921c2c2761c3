/** Gives a function that lets each sealed order pass once, until it expires. */
export function singleUse(): (order: { id: string; expires: number }) => 'expired' | 'reused' | undefined {
  const expiries = new Map<string, number>()
  return (order) => {
    const now = Date.now()
    if (order.expires <= now) return 'expired'
    for (const [id, expires] of expiries) {
      if (expires > now) break
      expiries.delete(id)
    }
    if (expiries.has(order.id)) return 'reused'
    expiries.set(order.id, order.expires)
    return undefined
  }
}
