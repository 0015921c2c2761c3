description: Ten years of a loan, with three changes of rate
steps:
  - clock: 2024-01-01T09:00Z
  - { request: PUT /rate, json: { basisPoints: 350 }, expect: { $.status: 200 } }
  - { request: POST /loans, json: { principal: 250000000 }, keep: { loan: $.body.id }, expect: { $.status: 200 } }
  - every: day
    from: 2024-01-01T23:00Z
    to: 2033-12-31
    steps:
      - { when: 2025-07-01, request: PUT /rate, json: { basisPoints: 425 } }
      - { when: 2028-02-29, request: PUT /rate, json: { basisPoints: 510 } }
      - { when: 2031-11-15, request: PUT /rate, json: { basisPoints: 275 } }
      - { request: POST /batches/nightly, expect: { $.status: 200 } }
      - when: last
        name: each day of the month earned its share of the year
        sql: |
          select day, amount, due
          from (select ${today}::date - n as day from generate_series(0, extract(day from ${today}::date)::int - 1) n) days
          join loans on id = ${loan}
          left join accruals using (day),
          lateral (select principal * basis_points / (10000 * extract(doy from make_date(extract(year from day)::int, 12, 31))::int) as due
                   from rates where since <= day order by since desc limit 1) owed
          where amount is distinct from due order by day
        expect: []
  - name: the loan holds the sum of 3,653 nights
    sql: select count(*) as nights, sum(amount) - min(interest) as gap from accruals join loans on id = loan_id
    expect: [{ nights: 3653, gap: 0 }]
