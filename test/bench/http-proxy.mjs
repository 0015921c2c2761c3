// The peer of the sidecar: @fastify/http-proxy, capturing nothing.
import proxy from '@fastify/http-proxy'
import Fastify from 'fastify'

console.log(await Fastify().register(proxy, { upstream: process.argv[2] }).listen({ host: '127.0.0.1', port: 0 }))
