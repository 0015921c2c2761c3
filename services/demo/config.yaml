# The demo's settings. Edit this file while the demo runs, and the change is in force within a second.
rules:
  - { at: $.body.requestId, as: uuid }
  - { at: $.body.asOf, as: timestamp, within: 2m }
apis:
  - name: GET /accounts/:id/holdings
    rules:
      - { at: $.body.holdings, as: unordered, key: symbol }
  # $.body.quoteId has no rule yet. The console suggests one.
  - name: GET /quotes/:symbol
  - { name: POST /instruments/search, mode: read }
  - { name: POST /orders/buy, mode: write }
  - { name: POST /orders/sell, mode: write }
  - { name: POST /deposits, mode: write }
  - { name: POST /transfers, mode: write }
