import { maskIbans, maskKeysAndLogins, maskMarkedSecrets, maskNumbers, maskTokensAndEmails } from './forms.js'
import { maskInputs, maskNamed, maskPairs, maskTags } from './labelled.js'
import { maskLinks } from './links.js'
import { maskPersonal } from './personal.js'
import type { Shared } from './scope.js'

/** Every form and label of the first edition needs one of these, and most values have none. */
const WORTH_A_LOOK = /[@:=>%&\\+]|\d{4}|eyJ|bearer|-----/i
/** The commonest values of all: a time, a short number, or one short word in lower case. */
const NOTHING_TO_FIND = /^(?:\d{4}-\d\d-\d\d(?:T[\d:.]{5,18}Z?)?|-?\d{1,8}(?:\.\d{1,4})?|[a-z_]{1,14})$/
const MIN_MARKED_LENGTH = 15

/** Replaces whatever looks sensitive in free text. A plain text, such as a product's name, holds no person's. */
export function maskText(text: string, { token, isFirstEdition }: Shared, isPlain = false): string {
  if (!isFirstEdition && NOTHING_TO_FIND.test(text)) return text
  let masked = maskKeysAndLogins(text, token)
  if (!isFirstEdition && masked.length >= MIN_MARKED_LENGTH) masked = maskIbans(maskMarkedSecrets(masked, token), token)
  if (!isFirstEdition && masked.includes('/')) masked = maskLinks(masked, token)
  if (WORTH_A_LOOK.test(text)) {
    if (/[:=>]/.test(masked)) {
      masked = maskInputs(maskNamed(masked, token, isFirstEdition), token)
      if (!isFirstEdition) masked = maskPairs(masked.includes('<') ? maskTags(masked, token) : masked, token)
    }
    masked = maskNumbers(maskTokensAndEmails(masked, token), token)
  }
  return isFirstEdition || isPlain ? masked : maskPersonal(masked, token)
}
