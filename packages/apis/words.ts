import { LRUCache } from 'lru-cache'

const WORD = /\p{Lu}+s?(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{M}]+|[\p{Lo}\p{Lm}\p{M}]+|\p{N}+/gu
const known = new LRUCache<string, readonly string[]>({
  max: 2000,
  memoMethod: (name) => name.match(WORD)?.map((word) => word.toLowerCase()) ?? [],
})

/** The words of a short name in lower case, however they are joined: `userAPIKey2` gives `user`, `api`, `key`, `2`. */
export function wordsOf(name: string): readonly string[] {
  return known.memo(name)
}

/** Whether `words` has a word, or the singular of which it is the plural. */
export function isAmong(words: Set<string>, word: string): boolean {
  if (words.has(word)) return true
  return word.endsWith('s') && (words.has(word.slice(0, -1)) || words.has(word.replace(/ies$/, 'y').replace(/es$/, '')))
}
