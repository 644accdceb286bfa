"""A store that fails on request."""

from meshcore.store.contract import StoreError


class Faulty:
    """Wraps a store. Each of `faults` spoils the next call that it fits.

    "failed" is a commit that does not happen, "doubtful" one that happens but reports an error, and
    "unreachable" a `begin` that fails.
    """

    def __init__(self, store):
        self.store = store
        self.faults = []

    def __getattr__(self, name):
        return getattr(self.store, name)

    def begin(self, position):
        self._strike("unreachable")
        return self.store.begin(position)

    def commit(self, commit):
        self._strike("failed")
        self.store.commit(commit)
        self._strike("doubtful")

    def _strike(self, fault):
        if self.faults and self.faults[0] == fault:
            raise StoreError(f"A planted fault: {self.faults.pop(0)}.")
