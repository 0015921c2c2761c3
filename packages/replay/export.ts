import { keyFingerprint } from '../mask/token.js'
import type { Example } from '../model/example.js'
import type { Masking } from '../model/rule.js'
import { writePlainExchange } from '../traffic/plain.js'

/**
 * Kept examples as JSON Lines that `understudy replay` takes. `masking` and `maskKey` are those that they were masked
 * with, and `legacy` is legacy's URL, if its redirects name it.
 */
export function exportExamples(
  examples: Pick<Example, 'at' | 'request' | 'legacy'>[],
  masking: Masking,
  maskKey: Buffer,
  legacy?: string,
): string {
  const masked = { key: keyFingerprint(maskKey), ...masking }
  return examples
    .map(({ at, request, legacy: response }) => writePlainExchange({ at, legacy, masked, request, response }))
    .join('')
}
