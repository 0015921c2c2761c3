import { wordSet } from '../../runtime/word-set.js'

// Old systems often change data on a GET. The words of the path are the only sign of that before the first replay.

/** Verbs that name a change wherever they stand in a path. */
const VERBS = wordSet(`
  accept acknowledge activate add approve assign cancel clear confirm create deactivate decline delete destroy disable
  disconnect dismiss enable enroll execute expire flush generate impersonate increment insert invalidate kill logoff
  logout publish purge reactivate rebuild recalculate redeem regenerate reindex reject remove rename renew resend reset
  restart restore revoke rotate save send shutdown signoff signout submit subscribe suspend terminate toggle truncate
  unblock unfollow unlike unlink unlock unpublish unsubscribe update upvote downvote verify withdraw`)
/** Verbs that are nouns too. `/transfer/7` and `/archive` name things, but `/posts/7/archive` is an action. */
const ALSO_NOUNS = wordSet(`
  archive ban block capture charge claim close complete deposit follow join leave like lock merge move pause pay process
  refresh refund release resume retry run start stop sync transfer trigger void vote`)
/** Verbs that name a change when a word follows: `mark-read`, `setLanguage`. */
const WITH_OBJECT = wordSet('mark set')
/** Words that make a verb the subject of a read: `cancel-reasons`, `getLastUpdate`, `can-delete`. */
const READS = wordSet(`
  can count get has history is last latest list log logs ons options policy preview reason reasons rules status`)
/** What follows a verb in one word: `sendcode`, `deleteuser`. */
const RUN_TOGETHER = /^(.{3,}?)(?:account|all|cache|cart|code|e?mail|item|order|otp|password|session|sms|token|user)s?$/
/** The query parameters by which one script tells its operations apart. */
const DISPATCH = /(?:^|&)(?:act|action|cmd|command|do|method|op|task)=([\w.-]+)/gi

/** The first segment of a path that names an action, such as `logout` or `send-code`. `:` stands for a parameter. */
export function actionAmong(segments: string[]): string | undefined {
  return segments.find((segment, i) => namesAction(segment, i === segments.length - 1 && isId(segments[i - 1])))
}

/** The action that a query string names, as in `?cmd=delete`. */
export function actionInQuery(query: string): string | undefined {
  for (const [, value = ''] of query.matchAll(DISPATCH)) if (namesAction(value, false)) return value
  return undefined
}

function isId(segment = ''): boolean {
  return segment === ':' || (/\d/.test(segment) && !/^v\d+$/i.test(segment))
}

function namesAction(segment: string, followsId: boolean): boolean {
  if (segment.length > 64 || !/[a-z]{3}/i.test(segment)) return false
  if (/\.(?:js|css|map|png|jpe?g|gif|svg|ico|webp|woff2?)$/i.test(segment)) return false
  const words = segment
    .replace(/\.(?:do|action|jsp|php|as[hmp]x?|cgi|cfm|json|xml|html?)$/i, '')
    .replace(/([a-z])([A-Z])/g, '$1-$2')
    .toLowerCase()
    .replace(/\b(log|sign)[-_](out|off)\b/, '$1$2')
    .split(/[-_.:!]+/)
    .filter(Boolean)
  const [first = '', last = first] = [words[0], words.at(-1)]
  // More words than this make a title, unless they are joined as in a program.
  if ((words.length > 4 && !/[a-z][A-Z]/.test(segment)) || READS.has(first) || READS.has(last)) return false
  if (VERBS.has(first) || (VERBS.has(last) && words.length <= 3)) return true
  if (words.length > 1) return WITH_OBJECT.has(first)
  return (followsId && ALSO_NOUNS.has(first)) || VERBS.has(RUN_TOGETHER.exec(first)?.[1] ?? '')
}
