import { readdirSync } from 'node:fs'
import { cpus, totalmem } from 'node:os'

// Each `NAME.bench.ts` is a section. `npm run bench -- NAME…` runs only those, and `NAME:ROW,ROW` only those rows.
const sections = readdirSync(new URL('.', import.meta.url)).flatMap((file) => /^(.*)\.bench\.ts$/.exec(file)?.[1] ?? [])
const chosen = process.argv.length > 2 ? process.argv.slice(2) : sections
const unknown = chosen.find((name) => !sections.includes(name.split(':')[0] as string))
if (unknown) {
  console.error(`There is no benchmark "${unknown}". Choose from ${sections.join(', ')}.`)
  process.exit(2)
}

// Exiting ends what the benchmarks started.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1))

console.log(`${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`)
for (const [name, rows] of chosen.map((each) => each.split(':'))) {
  console.log(`\n## ${name}\n`)
  await (await import(`./${name}.bench.ts`)).default(rows?.split(','))
}
process.exit()
