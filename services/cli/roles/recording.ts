import type { Publisher } from '../../../packages/bus/bus.js'
import type { RecorderOptions } from '../../../packages/recording/recorder.js'

/** With a file, what goes to `bus` is recorded too. The recorder is loaded only then, to keep a gateway small. */
export async function recording(
  bus: Publisher,
  file: string | undefined,
  options: Omit<RecorderOptions, 'file'>,
): Promise<Publisher> {
  if (file === undefined) return bus
  const { recordTo } = await import('../../../packages/recording/recorder.js')
  return recordTo(bus, { ...options, file })
}
