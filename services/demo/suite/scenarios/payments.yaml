description: Money comes in and moves on, and the transfer's entries balance
steps:
  - request: POST /deposits
    json: { account: 201, amount: 10000 }
  - request: POST /transfers
    json: { from: 201, to: 202, amount: 2500 }
    keep: { payment: $.body.id }
  - name: the entries balance
    sql: select sum(amount) as total from entries where payment_id = ${payment}
    expect: [{ total: 0 }]
