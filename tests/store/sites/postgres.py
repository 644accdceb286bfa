from functools import cached_property

from meshcore.store.postgres import PostgresStore

from ..site import Site


class Postgres(Site):
    name = "postgres"
    shared = True

    @cached_property
    def _url(self):
        return self.request.getfixturevalue("postgres_url")

    def connect(self):
        return PostgresStore(self._url, clock=self.now)
