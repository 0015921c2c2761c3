import type { Example } from '../model/verdicts/example.js'
import { writePlainExchange } from './plain.js'

/** Kept examples as JSON Lines that `understudy replay` takes. */
export function exportExamples(examples: Pick<Example, 'at' | 'request' | 'legacy' | 'masked' | 'systems'>[]): string {
  return examples
    .map(({ at, request, legacy, masked, systems }) =>
      writePlainExchange({
        at,
        legacy: systems?.legacy && `http://${systems.legacy}`,
        masked,
        request,
        response: legacy,
      }),
    )
    .join('')
}
