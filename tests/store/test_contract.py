"""What meshcore/store/contract.py asks of a store, run on every one."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import trio
import trio.testing

from meshcore.store.contract import Commit
from meshcore.store.tables import LAYOUT

from .site import journal, write

EVERY_BYTE = bytes(range(256))
AWKWARD = ["A", "a", "a ", "a b", "a-b", "a/b", "a_b", "a%", "10", "9", "1e3", "007", "é", "e\u0301", "'; --"]
AWKWARD += ["a\x00", "a\x00b", "a\x01", "\\x00", "\uffff", "\U0001f600"]


def get(store, table, *keys):
    store.begin(-1)
    found = store.get(table, keys)
    store.rollback()
    return found


def scan(store, table, scope, after, limit=10_000):
    store.begin(-1)
    found = store.scan(table, scope, after, limit)
    store.rollback()
    return found


def blob(store, id):
    store.begin(-1)
    found = store.blob(id)
    store.rollback()
    return found


def test_a_new_store_is_empty(store):
    assert journal(store) == (0, [])
    assert get(store, "names", ("", "a")) == [None]
    assert scan(store, "names", "", "") == []
    assert blob(store, "image") is None


def test_begin_tells_the_time(site, store):
    for _ in range(2):
        site.time += 12.5
        assert store.begin(0).now == site.time
        store.rollback()


def test_begin_gives_the_entries_after_a_position(store):
    entries = [b"first", EVERY_BYTE, b"third" * 500_000]
    for entry in entries:
        write(store, entry)
    for after in (3, 1, 0, 2, 3):
        assert journal(store, after) == (0, entries[after:])


def test_filing_drops_the_journal_up_to_a_position(store):
    write(store, b"1")
    write(store, b"2")
    write(store, b"3", filed=2)
    assert journal(store, 3) == (2, [])
    assert journal(store, 0) == journal(store, 2) == (2, [b"3"])


def test_positions_carry_on_after_the_journal_is_emptied(site, store):
    write(store, b"1", filed=1)
    store.close()
    store = site.open()
    assert journal(store) == (1, [])
    assert write(store, b"2") == 2
    assert journal(store, 1) == (1, [b"2"])


def test_the_filed_position_never_moves_back(store):
    write(store, b"1")
    write(store, b"2", filed=2)
    write(store, b"3", filed=1)
    assert journal(store, 3) == (2, [])
    assert journal(store) == (2, [b"3"])


def test_every_table_keeps_its_own_rows(store):
    items = {name: layout.item(7) for name, layout in LAYOUT.items()}
    write(store, puts={name: [("scope", item, name.encode())] for name, item in items.items()})
    for name, item in items.items():
        assert get(store, name, ("scope", item), ("other", item)) == [name.encode(), None]
        assert scan(store, name, "scope", type(item)()) == [(item, name.encode())]


def test_a_row_is_replaced_and_deleted(store):
    write(store, puts={"names": [("", "a", b"old"), ("", "b", b"kept"), ("x", "a", b"apart")]})
    write(store, puts={"names": [("", "a", EVERY_BYTE)]})
    assert get(store, "names", ("", "a")) == [EVERY_BYTE]
    write(store, deletes={"names": [("", "a"), ("", "never there"), ("x", "b")]})
    assert get(store, "names", ("", "a"), ("", "b"), ("x", "a")) == [None, b"kept", b"apart"]


@pytest.mark.parametrize("count", [0, 1, 3, 1024, 2500])
@pytest.mark.parametrize("table", ["mail", "messages"])
def test_get_answers_in_the_order_asked(store, table, count):
    write(store, puts={table: [("lane", n, b"%d" % n) for n in range(0, 2000, 2)]})
    asked = random.Random(count).choices(range(2000), k=count)
    expected = [None if n % 2 else b"%d" % n for n in asked]
    assert get(store, table, *[("lane", n) for n in asked]) == expected


def test_thousands_of_rows_change_in_one_commit(store):
    write(store, puts={"mail": [("lane", n, b"x") for n in range(1, 40_000)]})
    write(store, deletes={"mail": [("lane", n) for n in range(2, 39_999)]})
    assert scan(store, "mail", "lane", 0) == [(1, b"x"), (39_999, b"x")]


def test_numbers_sort_by_value(store):
    numbers = [1, 2, 9, 10, 100, 2**31, 2**53 + 1]
    write(store, puts={"mail": [("lane", n, b"x") for n in reversed(numbers)]})
    assert [item for item, _ in scan(store, "mail", "lane", 0)] == numbers
    assert [item for item, _ in scan(store, "mail", "lane", 2, limit=3)] == [9, 10, 100]


def test_text_is_kept_exactly_and_sorts_by_code_point(store):
    write(store, puts={"client_ids": [("sender", text, text.encode()) for text in AWKWARD]})
    rows = [(text, text.encode()) for text in sorted(AWKWARD)]
    assert scan(store, "client_ids", "sender", "") == rows
    for index, (text, value) in enumerate(rows):
        assert get(store, "client_ids", ("sender", text)) == [value]
        assert scan(store, "client_ids", "sender", text, limit=2) == rows[index + 1 : index + 3]


def test_scopes_that_look_alike_stay_apart(store):
    write(store, puts={"open_requests": [(scope, 1, scope.encode()) for scope in AWKWARD]})
    for scope in AWKWARD:
        assert scan(store, "open_requests", scope, 0) == [(1, scope.encode())]


def test_images_are_written_and_removed(store):
    image = EVERY_BYTE * 40_960
    write(store, blobs={"large": image, "small": b"x"})
    write(store, blobs={"small": None, "never there": None})
    assert (blob(store, "large"), blob(store, "small")) == (image, None)


def test_everything_committed_survives_a_restart(site, store):
    write(store, b"1", puts={"names": [("", "a", b"x"), ("", "b", b"y")]}, blobs={"image": b"png"})
    write(store, b"2", deletes={"names": [("", "b")]}, filed=1)
    store.close()
    store = site.open()
    assert journal(store) == (1, [b"2"])
    assert scan(store, "names", "", "") == [("a", b"x")]
    assert blob(store, "image") == b"png"


def test_rollback_is_harmless_at_any_time(store):
    store.rollback()
    write(store, b"1")
    store.rollback()
    store.begin(1)
    store.rollback()
    store.rollback()
    assert journal(store) == (0, [b"1"])
    store.close()
    store.rollback()


def test_a_cycle_may_move_between_threads(store):
    store.begin(0)
    with ThreadPoolExecutor(1) as other:
        other.submit(store.commit, Commit(1, b"1")).result()
    assert journal(store) == (0, [b"1"])


def test_announcing_changes_no_data(store):
    store.announce("http://127.0.0.1:1")
    assert journal(store) == (0, [])


def test_nodes_see_each_others_commits(shared_site):
    one, two = shared_site.open(), shared_site.open()
    assert one.shared
    write(one, b"1", puts={"names": [("", "a", b"x")]})
    assert journal(two, 0) == (0, [b"1"])
    write(two, b"2", filed=1)
    assert journal(one, 1) == (1, [b"2"])
    assert get(two, "names", ("", "a")) == [b"x"]


async def test_a_waiting_node_hears_of_a_commit(shared_site):
    one, two = shared_site.open(), shared_site.open()
    with trio.fail_after(30):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(two.wait_for_others, 0)
            await trio.testing.wait_all_tasks_blocked()
            write(one)
    assert journal(two, 0) == (0, [b"entry"])


async def test_a_commit_made_before_the_wait_is_not_missed(shared_site):
    one, two = shared_site.open(), shared_site.open()
    write(one)
    with trio.fail_after(30):
        await two.wait_for_others(0)
    assert journal(two, 0) == (0, [b"entry"])
