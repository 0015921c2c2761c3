/**
 * The object through which one of Node's own modules reaches the system. Its functions are looked up at each call, so
 * intercepting them also covers `const { writeFileSync } = require('fs')` from before the library was started.
 */
export function bindingOf(name: 'fs' | 'spawn_sync'): Record<string, unknown> {
  return Reflect.get(process, 'binding')(name)
}
