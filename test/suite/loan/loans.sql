create table rates (since date primary key, basis_points int not null);
create table loans (id serial primary key, principal bigint not null, opened date not null, interest bigint not null default 0);
create table accruals (loan_id int references loans, day date, amount bigint not null, primary key (loan_id, day));
