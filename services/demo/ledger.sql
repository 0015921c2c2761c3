-- The database that the demo's two systems share. Amounts are whole won or cents.
create table instruments (
  symbol text primary key,
  name text not null,
  price int not null
);
create table accounts (
  id int primary key,
  email text not null,
  phone text not null,
  currency text not null,
  cash bigint not null
);
create table holdings (
  account_id int not null references accounts,
  symbol text not null references instruments,
  quantity int not null,
  reserved int not null default 0,
  primary key (account_id, symbol)
);
create table orders (
  id int generated always as identity primary key,
  account_id int not null references accounts,
  symbol text not null references instruments,
  side text not null,
  quantity int not null,
  price int not null,
  fee int not null,
  exchange_ref bigint,
  placed_at timestamptz not null default now()
);
create index on orders (account_id);
create table payments (
  id bigint generated always as identity primary key,
  reference uuid not null default gen_random_uuid(),
  kind text not null,
  made_at timestamptz not null default now()
);
create table entries (
  id bigint generated always as identity primary key,
  payment_id bigint not null references payments,
  account_id int not null references accounts,
  amount bigint not null
);

insert into instruments values
  ('ALFA', 'Alfa Steel', 71300), ('BRVO', 'Bravo Foods', 12850), ('CHRL', 'Charlie Chemical', 204500),
  ('DLTA', 'Delta Shipping', 4315), ('ECHO', 'Echo Telecom', 53900), ('FXTR', 'Foxtrot Motors', 187000);

-- One account in a hundred is overdrawn. Those past 200 only write, so that no read is replayed on data that moved.
insert into accounts
select n, 'holder' || n || '@example.com', '010-5550-' || lpad(n::text, 4, '0'),
  case when n % 4 = 0 then 'USD' else 'KRW' end,
  case when n % 100 = 37 then -1000 * n else 5000000 + 7919 * n end
from generate_series(1, 220) as n;

insert into holdings (account_id, symbol, quantity)
select id, symbol, 100 + (id * 31 + ascii(symbol) * 17) % 400 from accounts, instruments where (id + ascii(symbol)) % 3 > 0;

insert into orders (account_id, symbol, side, quantity, price, fee, exchange_ref, placed_at)
select account_id, symbol, 'buy', quantity, price, round(quantity::numeric * price * 0.00015),
  7203400000000000001 + account_id * 1000 + ascii(symbol), timestamptz '2026-12-01 00:30Z' + account_id * interval '1 minute'
from holdings join instruments using (symbol) order by account_id, symbol;
