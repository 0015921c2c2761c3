import { createRequire } from 'node:module'

const { cache } = createRequire(import.meta.url)

/** The CommonJS modules that the process has loaded, by `import` or `require`, from a path that has `name` in it. */
export function loadedModules(name: string): NodeJS.Module[] {
  return Object.keys(cache).flatMap((path) => (path.includes(name) && cache[path]) || [])
}
