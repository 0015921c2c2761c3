import { createRequire } from 'node:module'
export type Method = (...args: unknown[]) => unknown

const intercepted = new WeakMap<object, Set<string>>()

/** Puts `around` in the place of a method, once however often it is asked. `proceed` calls the original. */
export function intercept<Self>(
  owner: object,
  name: string,
  around: (self: Self, args: unknown[], proceed: Method) => unknown,
): void {
  const names = intercepted.get(owner) ?? new Set()
  if (names.has(name)) return
  intercepted.set(owner, names.add(name))
  const methods = owner as Record<string, Method>
  const original = methods[name] as Method
  methods[name] = function (this: Self, ...args: unknown[]): unknown {
    return around(this, args, (...given) => original.apply(this, given))
  }
}

const { cache } = createRequire(import.meta.url)

/** The CommonJS modules that the process has loaded, by `import` or `require`, from a path that has `name` in it. */
export function loadedModules(name: string): NodeJS.Module[] {
  return Object.keys(cache).flatMap((path) => (path.includes(name) && cache[path]) || [])
}
