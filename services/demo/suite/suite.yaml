# Commands run in this folder, and paths start here. Each system gets PORT and DATABASE_URL.
legacy:
  start: node ../start.js legacy
  sources: [../legacy.js, ../database.js]
candidate:
  start: node ../start.js candidate
  sources: [../candidate.js]
guard: [../start.js]

database:
  setup: [../ledger.sql]

rules:
  - { at: $.body.requestId, as: uuid }
  - { at: $.body.quoteId, as: uuid }
  - { at: $.body.holdings, as: unordered, key: symbol }

contract:
  apis:
    - { name: GET /accounts/:id, statuses: [200, 404], samples: 2 }
    - GET /accounts/:id/holdings
    - GET /accounts/:id/valuation
    - GET /accounts/:id/statement
    - GET /quotes/:symbol
    - GET /orders/:id
    - POST /instruments/search
    - POST /orders/buy
    - POST /orders/sell
    - POST /deposits
    - POST /transfers
  tables: [accounts, entries, holdings, orders, payments]
  scenarios: [payments]
