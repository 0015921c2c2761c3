# A new system, with no legacy: its scenario's SQL says what is right.
candidate:
  start: node loans.mjs
database:
  setup: [loans.sql]
contract:
  apis: [POST /loans, PUT /rate, POST /batches/nightly]
  tables: [loans, accruals]
