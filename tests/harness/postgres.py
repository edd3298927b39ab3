# SPDX-License-Identifier: GPL-2.0
"""A real server to measure."""

import signal

POSTGRES = "/usr/lib/postgresql/15/bin"


def serve(machine):
    """A postmaster with no TCP port, and the environment that reaches it."""
    home = machine.run("mktemp -d /tmp/postgres.XXXXXX").stdout.strip()
    as_owner = "setpriv --reuid=nobody --regid=nogroup --clear-groups"
    settings = f"-c listen_addresses= -c unix_socket_directories={home} -c autovacuum=off"
    machine.run(f"chown nobody {home} && cd {home} && {as_owner} {POSTGRES}/initdb -N data")
    server = machine.start(f"env -C {home} {as_owner} {POSTGRES}/postgres -D data {settings}")
    try:
        server.wait_for_output("ready to accept connections")
        yield server, f"env PGHOST={home} PGPORT=5432 PGUSER=nobody PGDATABASE=postgres"
    finally:
        server.signal(signal.SIGQUIT)
        server.wait(check=False)
        machine.run(f"rm -r {home}")
