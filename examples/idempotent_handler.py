"""The simulator finds a handler that can charge a card twice, and then passes the fix.

python examples/idempotent_handler.py
"""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import partial

from meshcore import Message
from meshcore.testing import Simulation, SimulationFailed, simulate

ORDERS = {"teapot": 30, "kettle": 45, "cups": 12}


def charge(books: sqlite3.Connection, order: Message) -> str:
    """It passes every ordinary test. But if its process dies before the ack, the order comes again."""
    with books:
        books.execute("INSERT INTO charges (amount) VALUES (?)", [order.data["amount"]])
    return "Paid"


def charge_once(books: sqlite3.Connection, order: Message) -> str:
    """The fix: store the message's id in the same transaction as its effect."""
    with books:
        books.execute("INSERT OR IGNORE INTO charges VALUES (?, ?)", [order.id, order.data["amount"]])
    return "Paid"


async def checkout(handler: Callable[[sqlite3.Connection, Message], str], sim: Simulation) -> None:
    shop = await sim.agent("acme/shop")
    billing = await sim.agent("acme/billing")
    with closing(sqlite3.connect(":memory:")) as books:
        books.execute("CREATE TABLE charges (message_id TEXT UNIQUE, amount INTEGER)")
        sim.serve(billing, partial(handler, books))
        for item, amount in ORDERS.items():
            await shop.send("acme/billing", item, data={"amount": amount})
        await sim.settle()
        [(charged,)] = books.execute("SELECT sum(amount) FROM charges")
    assert charged == sum(ORDERS.values()), f"charged {charged} for orders worth {sum(ORDERS.values())}"


def main() -> None:
    for handler in (charge, charge_once):
        print(f"Simulating {handler.__name__}")
        try:
            simulate(partial(checkout, handler), seeds=200)
        except SimulationFailed as failure:
            print(failure, end="\n\n")
        else:
            print("200 seeds passed.")


if __name__ == "__main__":
    main()
