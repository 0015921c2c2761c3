-- The sign by which a replay of the API was seen to write, if that is why it is off.
alter table apis add column write_sign text;
