export {
  type Cause,
  type Clues,
  causeOf,
  type Glimpse,
  type Groupable,
  glimpseOf,
  groupCauses,
  type Pattern,
  patternsOf,
} from './causes.js'
export { renderCsv, renderJson } from './data.js'
export { type Block, type Cell, code, type Document, type Section, tableOr } from './document.js'
export { renderHtml } from './html.js'
export { renderMarkdown } from './markdown.js'
export { type Criteria, DEFAULT_CRITERIA, type Readiness, readinessOf, type Standing } from './readiness.js'
export { renderSlack, renderText } from './text.js'
export { type Traits, traitsOf } from './traits.js'
export { counted, shareText, visible } from './wording.js'
