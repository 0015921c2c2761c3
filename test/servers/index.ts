// `describeWith` is in describe-with.ts, because it needs Vitest and these do not.
export { freePort } from './free-port.js'
export { type KafkaServer, startKafka } from './kafka.js'
export { type NginxServer, startNginx } from './nginx.js'
export { type PostgresServer, startPostgres } from './postgres.js'
export { isInstalled, programOf, type ServerName } from './programs.js'
export { type RedisServer, startRedis } from './redis.js'
export type { Server } from './server-process.js'
export { freshDatabase, freshKafka, freshRedis } from './shared.js'
