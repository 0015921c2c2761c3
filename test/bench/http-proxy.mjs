// @fastify/http-proxy to the URL in the first argument. A second argument holds the gateway plugin's options.
import proxy from '@fastify/http-proxy'
import Fastify from 'fastify'

const [upstream, options] = process.argv.slice(2)
const app = Fastify()
if (options) await app.register((await import('../../dist/packages/gateway/plugin.js')).gateway, JSON.parse(options))
console.log(await app.register(proxy, { upstream }).listen({ host: '127.0.0.1', port: 0 }))
