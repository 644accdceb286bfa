"""Where a store test keeps its data. The contract suite is written once, and every site must pass it."""

from meshcore.store.contract import Commit


class Site:
    """One test's empty data. Subclasses in `sites/` are found by their `name`."""

    name: str
    shared = False
    """Whether several stores can be open on the data at once."""

    def __init__(self, folder, request):
        self.folder = folder
        self.request = request
        self.time = 1_900_000_020.0

    def now(self):
        return self.time

    def connect(self):
        """A store on this data, with `self.now` as its clock."""
        raise NotImplementedError

    def open(self):
        """A store that is closed when the test ends. Closing it and opening another is a restart."""
        store = self.connect()
        self.request.addfinalizer(store.close)
        return store


def write(store, entry=b"entry", **changes):
    """Make the next commit, and give its position."""
    begun = store.begin(-1)
    position = begun.filed + len(begun.entries) + 1
    store.commit(Commit(position, entry, **changes))
    return position


def journal(store, after=-1):
    """The filed position and the entries, without holding the lock afterwards."""
    begun = store.begin(after)
    store.rollback()
    return begun.filed, list(begun.entries)
