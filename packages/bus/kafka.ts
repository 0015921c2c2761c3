export { type KafkaOptions, kafkaClient, MAX_RECORD_BYTES } from './kafka-client.js'
export { kafkaPublisher } from './kafka-publisher.js'
export { kafkaSubscribe } from './kafka-subscribe.js'
