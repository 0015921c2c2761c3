import { parsePath, type Step } from './path.js'
import { isSelector } from './selector.js'

/** Follows many paths at once down a document. Each move is worked out once, and is a look-up after that. */
export interface Cursor<T> {
  /** What is attached to the paths that end exactly here. */
  readonly here: readonly T[]
  child(key: string | number): Cursor<T>
  /** One occurrence of a repeated name (an XML element, a header), which `name` and `name[index]` both reach. */
  occurrence(index: number): Cursor<T>
}

/** A position in one path. It has no step once the path has ended. */
interface State<T> {
  id: number
  value: T
  step?: Step
  next?: State<T>
}

/** A cursor at `$`. It leaves out the entries that name a place in a page. */
export function cursorOver<T>(entries: readonly (readonly [path: string, value: T])[]): Cursor<T> {
  const known = new Map<string, Cursor<T>>()
  let ids = 0

  function cursorAt(reached: State<T>[]): Cursor<T> {
    const states = [...new Set(reached)].sort((a, b) => a.id - b.id)
    const name = states.map(({ id }) => id).join()
    const cursor = known.get(name) ?? newCursor(states)
    known.set(name, cursor)
    return cursor
  }

  function newCursor(states: State<T>[]): Cursor<T> {
    const named = new Set(states.map(({ step }) => step?.select))
    // Keys that no path names share one entry, so documents cannot make this grow.
    const moves = (staying: State<T>[]): ((key: string | number) => Cursor<T>) => {
      const made = new Map<string | number | null, Cursor<T>>()
      return (key) => {
        const select = named.has(key) ? key : null
        let cursor = made.get(select)
        if (!cursor) {
          cursor = cursorAt([...staying, ...states.flatMap((state) => advance(state, select, staying.length > 0))])
          made.set(select, cursor)
        }
        return cursor
      }
    }
    const here = states.filter(({ step }) => !step).map(({ value }) => value)
    return { here, child: moves([]), occurrence: moves(states) }
  }

  return cursorAt(
    entries
      .filter(([path]) => !isSelector(path))
      .map(([path, value]) =>
        parsePath(path).steps.reduceRight<State<T>>((next, step) => ({ id: ids++, value, step, next }), {
          id: ids++,
          value,
        }),
      ),
  )
}

function advance<T>(state: State<T>, select: Step['select'], isOccurrence: boolean): State<T>[] {
  const { step, next } = state
  if (!step || !next) return []
  const taken = step.select === null ? step.index || !isOccurrence : step.select === select
  return [...(step.deep ? [state] : []), ...(taken ? [next] : [])]
}
