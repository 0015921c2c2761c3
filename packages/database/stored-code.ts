const NAME = /"[^"\n]+"|`[^`\n]+`|[\p{L}\p{N}_$]+/gu
const INSERT_TARGET = /\binsert\s+(?:ignore\s+)?into\s+[^\s(]+/g
const DYNAMIC_SQL = /\bexecute\b/

/** What the views, routines and triggers that some names lead to may read. */
export interface Reach {
  /** Every word in their code, in lower case, but for the tables that they only insert into. */
  mentioned: Set<string>
  /** Some of the code is hidden or builds its SQL while it runs, so it may read any table. */
  opaque: boolean
}

/** Follows names through stored code. `codeOf` gives all the code that using them can run, with null for hidden code. */
export async function followCode(
  names: string[],
  codeOf: (names: string[]) => Promise<(string | null)[]>,
): Promise<Reach> {
  const reach: Reach = { mentioned: new Set(), opaque: false }
  const followed = new Set(names)
  for (let next = names; next.length > 0; ) {
    const texts = (await codeOf(next)).map((text) => text?.toLowerCase())
    reach.opaque ||= texts.some((text) => !text || DYNAMIC_SQL.test(text))
    const code = texts.join('\n')
    for (const name of namesIn(code.replace(INSERT_TARGET, ''))) reach.mentioned.add(name)
    next = [...new Set(namesIn(code))].filter((name) => !followed.has(name))
    for (const name of next) followed.add(name)
  }
  return reach
}

/** A quoted name counts whole and by its words, since its quotes may as well belong to two strings. */
function namesIn(code: string): string[] {
  return (code.match(NAME) ?? []).flatMap((name) =>
    /^["`]/.test(name) ? [name.slice(1, -1), ...namesIn(name.slice(1, -1))] : name,
  )
}
