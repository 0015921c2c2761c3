/** The words of a name in lower case, however they are joined: `userAPIKey2` gives `user`, `api`, `key` and `2`. */
export function wordsOf(name: string): string[] {
  const words = name.match(/\p{Lu}+s?(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{M}]+|[\p{Lo}\p{Lm}\p{M}]+|\p{N}+/gu) ?? []
  return words.map((word) => word.toLowerCase())
}

/** The words of a list that is written with spaces or line breaks between them. */
export function wordSet(list: string): Set<string> {
  return new Set(list.trim().split(/\s+/))
}

/** Whether `words` has a word, or the singular of which it is the plural. */
export function isAmong(words: Set<string>, word: string): boolean {
  if (words.has(word)) return true
  return word.endsWith('s') && (words.has(word.slice(0, -1)) || words.has(word.replace(/ies$/, 'y').replace(/es$/, '')))
}
