description: A trader gets a quote, buys, reads the order back, and sells
steps:
  - request: GET /quotes/ALFA?quantity=4
  - request: POST /orders/buy
    json: { account: 201, symbol: ALFA, quantity: 4 }
    keep: { order: $.body.id }
  - request: GET /orders/${order}
  - name: an order that the exchange has confirmed
    request: GET /orders/53
  - request: POST /orders/sell
    json: { account: 201, symbol: ALFA, quantity: 2 }
