import type { Refusal, RefusalCounts } from '../../model/traffic/refusals.js'

/** The short window notices a sudden change, and the long one a smaller change. */
const WINDOWS = [40, 200]
const FEWEST_REFUSALS = 20
/** A share is above legacy's only if chance would give it less than once in e^20 windows (Chernoff's bound). */
const SURPRISE = 20
/** How long a client that was served shows that the API has other clients than one that is refused. */
const OTHER_CLIENTS_MS = 300_000
const FEWEST_OTHERS = 5
const CHECKS = 20
const FEWEST_CONFIRMED = 5
/** After legacy has refused a read too, this many refusals go unchecked. */
const CHECK_PAUSE = 20

/** What legacy's share is taken to be if it is unknown. A read's refusal is checked with legacy, so little is assumed. */
const UNKNOWN_SHARE = { read: 0.01, clientError: 0.5, signIn: 0.5, redirect: 1 }
const WORDS: Record<Refusal, string> = {
  clientError: 'a 4xx',
  signIn: 'a redirect to a login page',
  redirect: 'a redirect',
}

/** An answer of the candidate's below 500. */
export interface Served {
  refusal: Refusal | undefined
  at: number
  /** For a write, the ways to tell its client from others, such as by address and by credentials. */
  client: string[]
}

/** Watches whether the candidate turns away far more of one API's requests than legacy does. */
export interface RefusalWatch {
  /** Takes each answer. If it is a refusal of a kind that has become too common, gives the figures in a sentence. */
  report(served: Served, legacy: RefusalCounts | undefined): string | undefined
  /** Whether to put such a refusal of a read to legacy, to see if legacy refuses it too. */
  wantsCheck(): boolean
  /** Takes the result of a check, and gives whether enough of them were served by legacy to roll back. */
  checked(legacyServed: boolean): boolean
}

/** `margin` is how far above legacy's share the candidate's may be in any case. */
export function refusalWatch(margin: number, isRead: boolean): RefusalWatch {
  const recent: Served[] = []
  const accepted: Served[] = []
  const checks: boolean[] = []
  let pause = 0

  function isHigh(answers: Served[], refusal: Refusal, usual: number): boolean {
    const refused = answers.filter((each) => each.refusal === refusal).length
    const share = refused / answers.length
    return refused >= FEWEST_REFUSALS && share > usual + margin && answers.length * divergence(share, usual) > SURPRISE
  }

  /** Whether the refusals are high only on account of one client, while others are served. */
  function isOneClient(answers: Served[], { refusal, at, client }: Served, usual: number): boolean {
    return client.some((_, way) => {
      const worst = commonest(answers.filter((each) => each.refusal === refusal).map((each) => each.client[way]))
      const isOther = (each: Served): boolean => each.client[way] !== worst
      const others = accepted.filter((each) => isOther(each) && each.at > at - OTHER_CLIENTS_MS)
      return others.length >= FEWEST_OTHERS && !isHigh(answers.filter(isOther), refusal as Refusal, usual)
    })
  }

  return {
    report(served, legacy) {
      const { refusal } = served
      keepLast(recent, served, Math.max(...WINDOWS))
      // A plain redirect is a form's usual way to accept.
      if (!isRead && (!refusal || refusal === 'redirect')) keepLast(accepted, served, Math.max(...WINDOWS))
      if (!refusal) return undefined
      const usual = legacy ? upperShare(legacy[refusal], legacy.answers) : UNKNOWN_SHARE[isRead ? 'read' : refusal]
      const high = WINDOWS.map((size) => recent.slice(-size)).find(
        (answers) => isHigh(answers, refusal, usual) && !isOneClient(answers, served, usual),
      )
      if (!high) return undefined
      const count = high.filter((each) => each.refusal === refusal).length
      const legacyShare = legacy ? `${Math.round((100 * legacy[refusal]) / legacy.answers)}%` : 'not known'
      return `It answered ${count} of the last ${high.length} requests with ${WORDS[refusal]}. Legacy's share is ${legacyShare}.`
    },
    wantsCheck: () => pause-- <= 0,
    checked(legacyServed) {
      pause = legacyServed ? 0 : CHECK_PAUSE
      keepLast(checks, legacyServed, CHECKS)
      return checks.filter(Boolean).length >= FEWEST_CONFIRMED
    },
  }
}

function keepLast<T>(list: T[], item: T, most: number): void {
  if (list.push(item) > most) list.shift()
}

function commonest<T>(values: T[]): T | undefined {
  const counts = new Map<T, number>()
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1)
  return [...counts].sort((a, b) => b[1] - a[1])[0]?.[0]
}

/** Wilson's upper bound at two standard deviations, so that a share from few answers is not trusted too far. */
function upperShare(count: number, total: number): number {
  return (count + 2 + 2 * Math.sqrt(count * (1 - count / total) + 1)) / (total + 4)
}

/** The Kullback-Leibler divergence of a share from a lower one. */
function divergence(share: number, usual: number): number {
  const rest = share < 1 ? (1 - share) * Math.log((1 - share) / (1 - usual)) : 0
  return share * Math.log(share / usual) + rest
}
