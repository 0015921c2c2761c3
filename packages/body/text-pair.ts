/** So few characters are best compared one by one. */
const FEW = 128

/** A pattern that matches only where it is told to start. */
export function sticky(source: string): RegExp {
  return new RegExp(source, 'y')
}

/**
 * Two texts that are read side by side. Legacy's is the one that is scanned: as far as the candidate's is equal to it,
 * whatever holds for one holds for the other.
 */
export class TextPair {
  /** The position in legacy's text. */
  at = 0
  /** Legacy's text, up to the next character that differs. A pattern that is tried on it cannot run into a difference. */
  equal = ''
  /** How much further on the candidate's text is. */
  private shift = 0

  constructor(
    readonly ours = '',
    readonly theirs = '',
  ) {
    this.resume(0, 0)
  }

  /** The position in the candidate's text. */
  get theirAt(): number {
    return this.at + this.shift
  }

  /** Passes over what a sticky pattern matches here, if that is equal on both sides. */
  skip(pattern: RegExp): boolean {
    pattern.lastIndex = this.at
    if (!pattern.test(this.equal)) return false
    this.at = pattern.lastIndex
    return true
  }

  /** Goes on from a position in each text, after something that may have differed. */
  resume(at: number, theirAt: number): void {
    this.at = at
    if (at < this.equal.length && theirAt === this.theirAt) return
    this.shift = theirAt - at
    this.equal = this.ours.slice(0, this.nextDifference())
  }

  /** Whether both texts have been read to their ends. */
  isDone(): boolean {
    return this.at === this.ours.length && this.theirAt === this.theirs.length
  }

  /** V8 compares two slices as memory. */
  private nextDifference(): number {
    const { ours, theirs, shift } = this
    const end = Math.min(ours.length, theirs.length - shift)
    let from = nearDifference(this.at, end, FEW, (a, b) => ours.slice(a, b) === theirs.slice(a + shift, b + shift))
    while (from < end && ours.charCodeAt(from) === theirs.charCodeAt(from + shift)) from++
    return from
  }
}

/**
 * A position up to which two sides are equal, about `few` before they differ or end. It compares ever longer stretches,
 * and then halves the one that differs.
 */
export function nearDifference(
  start: number,
  end: number,
  few: number,
  areEqual: (from: number, to: number) => boolean,
): number {
  let from = start
  let isBracketed = false
  for (let step = few; step >= few && from < end; step = isBracketed ? step >> 1 : step * 8) {
    const to = Math.min(from + step, end)
    if (areEqual(from, to)) from = to
    else isBracketed = true
  }
  return from
}
