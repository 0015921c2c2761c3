import { wordSet } from '../runtime/word-set.js'

/** Verbs that start the name of a route: `reset-mfa`, `getByEmail`. */
export const ACTIONS = wordSet(`
  accept acknowledge activate add adjust apply approve archive assign attach authenticate authorize autocomplete ban
  block calculate cancel capture change check claim clear clone close compare complete confirm connect convert copy count
  create deactivate decline delete deny deposit destroy detach disable disconnect dismiss download duplicate edit enable
  enroll estimate execute expire export fetch filter find flush follow forgot freeze generate get impersonate import
  insert invalidate invite join leave link list load lock login logout lookup merge migrate modify move notify pause pay
  preview print process publish purge query reactivate rebalance rebuild recalculate reconcile recover redeem refresh
  refund register reindex reject release reload remove rename renew reopen reorder replace request resend reset resolve
  restore resume retry reverse revoke rotate save search select send set settle share signin signout signup start stop
  submit subscribe suggest suspend switch sync toggle transfer trigger unblock unfollow unfreeze unlink unlock unpublish
  unsubscribe update upgrade upload validate verify view void withdraw write`)

/** Words that pick some of a collection, or say how to show it. */
export const SELECTORS = wordSet(`
  active advanced all annual anonymous approved archived at available batch best blocked bulk by cancelled canceled
  closed completed current daily default deleted detail disabled dormant draft due enabled exists expired expiring
  external failed favorite favourite featured feed for from frozen full home hourly in inactive index info internal last
  latest locked me mine monthly most multi my myself near nearby new newest next of off offline on online open out
  overdue overview own page paged paginated paid past pending popular previous private public published quarterly random
  recent recommended rejected related scheduled self shared similar starred suggested summary suspended to today top
  total trending unpaid unread unverified up upcoming verified weekly whoami with yearly`)

/** Nouns of which routes are commonly made. Their plurals count too. */
export const NOUNS = wordSet(`
  about access account action activation activity address admin aggregate aging agreement alert analytics api app
  application approval article asset assignment atom attachment attribute audit auth authentication author authorization
  availability avatar badge balance bank banner beneficiary billing bills board bookmark branch brand budget cache
  calendar callback captcha card cart catalog category channel chart checkout client code collection comment company
  config configuration confirmation connection consent contact content country coupon credential credit csv currency
  customer dashboard data date deal definition department device directory discount doc document domain editor email
  employee entry error event facet factor faq fee feedback field file follower following form friend graphql
  group health help
  history holding id identity image inbox integration interest inventory invitation invoice item job json key kyc label
  language leaderboard ledger level license like limit loan locale location log mail manage management media member
  membership menu message meta metadata method metric mfa mobile name nickname note notice notification number oauth
  offer option order org organization otp owner password payment payout pdf permission phone photo picture pin ping plan
  point policy portfolio position post preference price pricing privacy product profile project promotion quota quote
  ranking rate rating receipt recommendation reconciliation record recovery referral region registration relation repo
  report repository result review reward role rpc rss rule sale schedule schema score security service session setting
  setup shipping sign sitemap slug sms sso stat state statement statistics status stock storage stream subscription
  suggestion support tag task tax team template term theme ticket tier timeline token tool totp transaction trash tree
  type unit usage user username validation valuation value verification version wallet watchlist webhook wishlist`)

/** A word after one of these names a person. */
export const PEOPLE = wordSet(`
  accounts agents authors by-login by-name by-user by-username channels clients contacts creators customers drivers
  employees followers friends holders members nickname owners patients people persons players profile profiles sellers
  staff students subscribers u user username usernames users wallets`)

/** A word after one of these is the slug of a page. */
export const PAGES = wordSet(`
  articles blog blogs books brands by-slug categories cities collections countries courses genres hashtags movies news
  organizations orgs pages places posts products projects questions r recipes repos shops slug stores stories tag tags
  teams topics videos wiki`)

/** Plurals below which each word is a route of its own. */
export const NAMESPACES = wordSet(`
  actions ajax analytics apis apps assets batches business commands dashboards docs exports functions imports jobs
  methods metrics modules operations ops options preferences reports resources services settings statistics stats status
  tasks tools utils views webhooks ws`)
