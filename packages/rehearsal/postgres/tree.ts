import type { Node } from 'libpg-query'

type NodeType<N = Node> = N extends unknown ? keyof N : never
type NodeOf<T extends NodeType> = Extract<Node, Record<T, unknown>>[T]

/** Every node of one type in a parse tree, outer ones first. */
export function findAll<T extends NodeType>(tree: unknown, type: T, found: NodeOf<T>[] = []): NodeOf<T>[] {
  if (typeof tree !== 'object' || tree === null) return found
  if (type in tree) found.push((tree as Record<T, NodeOf<T>>)[type])
  for (const child of Object.values(tree)) findAll(child, type, found)
  return found
}

/** The parts of a dotted name. */
export function stringsOf(nodes: Node[] | undefined): string[] {
  return findAll(nodes, 'String').map(({ sval }) => sval as string)
}
