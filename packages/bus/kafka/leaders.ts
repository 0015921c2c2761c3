// Keeps producers and consumers working on the partitions that have a leader, while others have none.
import { createRequire } from 'node:module'
import kafkajs, { type ICustomPartitioner, type Message, type PartitionMetadata } from 'kafkajs'

/** Producers and consumers, which see only the partitions that have a leader. */
export const CLIENT_ID = 'understudy'
/** Admin clients, which see all partitions. */
export const ADMIN_ID = 'understudy-admin'
/** How soon a partition is used again once it has a leader. */
export const METADATA_MAX_AGE_MS = 5000

interface Metadata {
  topicMetadata: { partitionMetadata: PartitionMetadata[] }[]
}

interface Call {
  request: { apiName: string }
  response: { parse(data: Metadata): Promise<Metadata> }
}

/**
 * kafkajs 2.2.4 rejects a topic's whole metadata if one partition has no leader, and has no option against that. This
 * leaves such partitions out instead. One that returns looks newly added, so kafkajs rebalances the group by itself.
 * The clients of a host app, which may share the module, are not affected.
 */
export function tolerateLeaderless(): void {
  const pool = createRequire(import.meta.url)('kafkajs/src/network/connectionPool.js').prototype
  const send = pool.send
  pool.send = function (this: { clientId: string }, call: Call): unknown {
    const { clientId } = this
    if (call.request.apiName !== 'Metadata' || (clientId !== CLIENT_ID && clientId !== ADMIN_ID)) {
      return send.call(this, call)
    }
    function parse(data: Metadata): Promise<Metadata> {
      for (const topic of data.topicMetadata) {
        topic.partitionMetadata = topic.partitionMetadata
          .filter(({ leader }) => leader >= 0 || clientId === ADMIN_ID)
          .map((partition) => ({ ...partition, partitionErrorCode: 0 }))
          .sort((a, b) => a.partitionId - b.partitionId)
      }
      return call.response.parse(data)
    }
    return send.call(this, { ...call, response: { ...call.response, parse } })
  }
}

/**
 * Chooses by key among the partitions that have a leader. When kafkajs tries again, it prefers a leader that has not been
 * tried: a broker that was killed is listed as one for some seconds more.
 */
export const partitioner: ICustomPartitioner = () => {
  const indexByKey = kafkajs.Partitioners.DefaultPartitioner()
  const triedLeaders = new WeakMap<Message, number[]>()
  return ({ topic, message, partitionMetadata: all }) => {
    const tried = triedLeaders.get(message) ?? []
    const untried = all.filter(({ leader }) => !tried.includes(leader))
    const partitionMetadata = untried.length > 0 ? untried : all
    const chosen = partitionMetadata[indexByKey({ topic, message, partitionMetadata })] as PartitionMetadata
    triedLeaders.set(message, [...tried, chosen.leader])
    return chosen.partitionId
  }
}
