import { hasText, type PageElement } from '../../body/html/page.js'
import { isImplied } from '../../body/html/places.js'
import { compileSelector, namesPart, type PageSelector } from '../../body/html/select.js'
import { cursorOver } from '../../model/paths/cursor.js'
import { isSelector } from '../../model/paths/selector.js'
import { entryOf } from '../../runtime/maps.js'
import { type Clause, type Clauses, type Policy, ruleClause, waiverClauses } from '../policy.js'

/** A rule or a waiver that names elements. */
interface Entry {
  id: number
  selector: PageSelector
  /** Its clauses, by their paths from the text or the attribute on. */
  clauses: [string, Clause][]
}

export interface PagePolicy {
  isEmpty: boolean
  /** What speaks for an attribute of an element or, given none, for the element and its text. */
  clausesAt(element: PageElement, attribute?: string): Clauses
}

export function compilePagePolicy({ rules, waivers }: Pick<Policy, 'rules' | 'waivers'>): PagePolicy {
  const entries = [...rules, ...waivers]
    .filter(({ at }) => isSelector(at))
    .map((item, id): Entry => {
      const selector = compileSelector(item.at)
      const { inner } = selector
      return { id, selector, clauses: 'as' in item ? [[inner, ruleClause(item)]] : waiverClauses(item, inner) }
    })
  const cursors = new Map<string, Clauses>()
  const known = new WeakMap<PageElement, Entry[]>()

  function entriesAt(element: PageElement): Entry[] {
    return entryOf(known, element, () => {
      const { parent } = element
      const own = entries.filter(({ selector }) => selector.matches(element))
      if (!parent) return own
      // An element with no text of its own only wraps that of its children, so its rules are meant for theirs.
      const isPassedOn = ({ selector, clauses }: Entry): boolean =>
        !selector.attribute && (isImplied(element) || (clauses[0]?.[1].is === 'shape' && !hasText(parent)))
      return [...new Set([...entriesAt(parent).filter(isPassedOn), ...own])]
    })
  }

  return {
    isEmpty: entries.length === 0,
    clausesAt(element, attribute) {
      const named = entries.length
        ? entriesAt(element).filter(({ selector }) => namesPart(selector, element, attribute))
        : []
      return entryOf(cursors, named.map(({ id }) => id).join(), () =>
        cursorOver(named.flatMap(({ clauses }) => clauses)),
      )
    },
  }
}
