// Answers each path with its entry in the JSON file that it is started with. SELF in a header is its own address.
const answers = JSON.parse(require('node:fs').readFileSync(process.argv[2]))
const server = require('node:http').createServer((request, response) => {
  const { status = 200, headers = {}, body = {}, base64 } = answers[request.url] ?? { status: 404 }
  const own = JSON.stringify(headers).replaceAll('SELF', `127.0.0.1:${server.address().port}`)
  response.writeHead(status, { 'content-type': 'application/json', ...JSON.parse(own) })
  response.end(base64 ? Buffer.from(base64, 'base64') : typeof body === 'string' ? body : JSON.stringify(body))
})
server.listen(process.env.PORT, '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}`))
