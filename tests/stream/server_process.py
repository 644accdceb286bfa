"""`python server_process.py DB BIND`: a server to kill. It prints its URL once it listens."""

import sys

import trio

from meshcore import Limits, open_mesh


async def main(database, bind):
    limits = Limits(participant_per_minute=None, account_per_minute=None)
    async with open_mesh(database, limits=limits) as mesh, mesh.serve_http(bind) as url:
        print(url, flush=True)
        await trio.sleep_forever()


if __name__ == "__main__":
    trio.run(main, *sys.argv[1:])
