description: A holder looks around
steps:
  - request: GET /accounts/1
  - name: an overdrawn account
    request: GET /accounts/37
  - request: GET /accounts/999
  - request: GET /accounts/1/holdings
  - request: GET /accounts/2/valuation
  - request: GET /accounts/1/statement
  - request: POST /instruments/search
    json: { maxPrice: 20000 }
