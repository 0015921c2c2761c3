type Keyed<K, V> = Pick<Map<K, V>, 'get'> & { set(key: K, value: V): unknown }

/** The entry of a `Map` or `WeakMap` under `key`, which `make` provides the first time. */
export function entryOf<K, V>(map: Keyed<K, V>, key: K, make: () => NoInfer<V>): V {
  let value = map.get(key)
  if (value === undefined) {
    value = make()
    map.set(key, value)
  }
  return value
}
