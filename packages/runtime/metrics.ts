import { Gauge, type Registry } from 'prom-client'

export type Sample = [labels: Record<string, string>, value: number]
type Read = () => number | Sample[] | Promise<number | Sample[]>

/** Gives a function that registers a gauge which is read only when someone scrapes. Samples that are alike add up. */
export function gaugesIn(registry: Registry): (name: string, help: string, read: Read, labelNames?: string[]) => Gauge {
  return (name, help, read, labelNames = []) =>
    new Gauge({
      name,
      help,
      labelNames,
      registers: [registry],
      async collect() {
        const samples = await read()
        this.reset()
        if (typeof samples === 'number') this.set(samples)
        else for (const [labels, value] of samples) this.inc(labels, value)
      },
    })
}
