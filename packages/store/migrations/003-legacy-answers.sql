-- How often legacy refuses each API's requests, against which a cutover is watched. Older answers fade, so these are
-- not whole numbers.
create table legacy_answers (
  api_id text primary key references apis on delete cascade,
  answers float8 not null,
  "clientError" float8 not null,
  "signIn" float8 not null,
  redirect float8 not null
) with (fillfactor = 50);
