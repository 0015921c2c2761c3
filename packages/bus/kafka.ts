export type { KafkaOptions } from './kafka-client.js'
export { kafkaPublisher } from './kafka-publisher.js'
export { kafkaSubscribe } from './kafka-subscribe.js'
