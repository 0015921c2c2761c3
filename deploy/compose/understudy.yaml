# The settings of docker-compose.yml. An edit is in force within a second.
# Separate roles list an API that nobody declared as off, so the demo's are all named here.
rules:
  - { at: $.body.requestId, as: uuid }
  - { at: $.body.asOf, as: timestamp, within: 2m }
apis:
  - name: GET /accounts/:id
  - name: GET /accounts/:id/holdings
    rules:
      - { at: $.body.holdings, as: unordered, key: symbol }
  - name: GET /accounts/:id/valuation
  - name: GET /accounts/:id/statement
  - name: GET /orders/:id
  - name: GET /quotes/:symbol
  - { name: POST /instruments/search, mode: read }
  - { name: POST /orders/buy, mode: write }
  - { name: POST /orders/sell, mode: write }
  - { name: POST /deposits, mode: write }
  - { name: POST /transfers, mode: write }
