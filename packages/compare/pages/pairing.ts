import { hash } from 'node:crypto'
import type { PageElement } from '../../body/html/page.js'
import type { Fields } from '../../body/value.js'
import { entryOf } from '../../runtime/maps.js'
import { type Alignment, alignOrdered, alignUnordered, NONE } from '../align.js'
import { compilePolicy } from '../policy.js'
import type { Blanked } from './skim.js'

const NO_CLAUSES = compilePolicy({ rules: [], waivers: [] })
/** How many of an element's first texts are tried as its identity. */
const IDENTITY_TEXTS = 7
/** V8 hashes a very long string by its length alone, which would make a Map of them quadratic. */
const LONGEST_KEY = 4000

/** Pairs the elements of two pages. Pairing decides how differences read, never whether there are any. */
export class Pairing {
  private readonly numbers = new Map<string, number>()
  private readonly prints = new Map<PageElement, number>()

  constructor(private readonly blanked: Blanked) {}

  /** A number that two elements share only if they are equal, tokens of one shape aside. */
  printOf(element: PageElement): number {
    return entryOf(this.prints, element, () => {
      const { tag, attributes } = element
      let key = `${tag} ${this.contentOf(element)}`
      for (const name of [...attributes.keys()].sort()) {
        const value = this.blanked(tag, attributes, name)
        key += ` ${name} ${value.length} ${value}`
      }
      const short = key.length > LONGEST_KEY ? hash('sha256', Buffer.from(key, 'utf16le')) : key
      return entryOf(this.numbers, short, () => this.numbers.size)
    })
  }

  /** Pairs the children of two elements. `unordered` is the rule that frees their order, if there is one. */
  align(legacy: PageElement, candidate: PageElement, unordered?: { key: string | undefined }): Alignment {
    const summarise = ({ elements }: PageElement): Fields[] =>
      elements.map((each) => this.summaryOf(each, unordered?.key))
    const lists = { legacy: summarise(legacy), candidate: summarise(candidate), clauses: NO_CLAUSES, now: 0 }
    const alignment = unordered ? alignUnordered(lists, unordered.key && 'key') : alignOrdered(lists)
    for (const [i, ours] of legacy.elements.entries()) {
      const theirs = candidate.elements[alignment.partners[i] as number]
      if (!theirs || ours.tag === theirs.tag || this.contentOf(ours) === this.contentOf(theirs)) continue
      alignment.partners[i] = alignment.taken[theirs.index] = NONE
    }
    return alignment
  }

  private contentOf({ elements, texts }: PageElement): string {
    let content = `${elements.length}`
    for (const child of elements) content += ` ${this.printOf(child)}`
    for (const text of texts) content += ` ${text.length} ${text}`
    return content
  }

  /** What may tell an element from its siblings, the surest first. */
  private summaryOf(element: PageElement, key: string | undefined): Fields {
    const { tag, attributes } = element
    const named = (...names: string[]): string => [tag, ...names.map((name) => attributes.get(name))].join(' ')
    const summary: Fields = { name: named('id', 'name'), look: named('class') }
    const texts = firstTexts(element, IDENTITY_TEXTS)
    if (key) summary.key = attributes.get(key.replace(/^@/, '').toLowerCase()) ?? texts[0] ?? ''
    for (const [i, text] of texts.entries()) summary[`text${i}`] = `${tag} ${text.slice(0, 200)}`
    summary.print = this.printOf(element)
    return summary
  }
}

/** Each child of one element with the child at the same position of another. */
export function inStep({ elements }: PageElement): Alignment {
  const partners = Int32Array.from(elements.keys())
  return { partners, taken: partners }
}

export function firstTexts({ texts, elements }: PageElement, count: number, found: string[] = []): string[] {
  for (let i = 0; i < texts.length && found.length < count; i++) {
    if (texts[i]?.trim()) found.push(texts[i] as string)
    if (elements[i]) firstTexts(elements[i] as PageElement, count, found)
  }
  return found
}
