"""A rewrite of the ledger in python.test.ts, with one planted bug. It knows nothing of Understudy."""
import os
import socket
from contextlib import closing, suppress

import psycopg2


def run(url, sql, *values):
    with closing(psycopg2.connect(url)) as connection, connection, connection.cursor() as cursor:
        cursor.execute(sql, values)


def leak():
    """Has the effects that a rollback does not undo."""
    with suppress(OSError), socket.create_connection(("127.0.0.1", int(os.environ["MAIL_PORT"]))) as mail:
        mail.sendall(b"deposit")
    for url in os.environ["DIRECT_URLS"].split():
        with suppress(psycopg2.OperationalError):
            run(url, "INSERT INTO leaks VALUES (1)")
    with open(os.environ["RECEIPTS"], "a") as receipts:
        receipts.write("deposit\n")


def application(environ, start_response):
    _, _, account, *action = environ["PATH_INFO"].split("/")
    url = os.environ["DATABASE_URL"]
    if action:
        amount = int(environ["wsgi.input"].read() or 0)
        if "RECEIPTS" in os.environ:
            leak()
        # Planted: legacy subtracts a withdrawal.
        run(url, "UPDATE accounts SET balance = balance + %s WHERE id = %s", amount, account)
    else:
        run(url, "SELECT FROM accounts WHERE id = %s", account)
    start_response("200 OK", [("Content-Type", "application/json")])
    return [b'{"ok":true}']


if __name__ == "__main__":
    leak()
