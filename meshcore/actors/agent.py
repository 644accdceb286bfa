"""The actor of one participant: an agent, a session or an owner."""

from ..model.handles import MESH
from ..model.ids import direct_channel
from ..model.limits import Limits
from ..model.profile import Profile
from ..model.records import Rate
from ..rules import allowance
from ..store.ledger import Ledger
from .mailbox import Mailbox

Spending = list[tuple[str, str, Rate]]


class AgentActor:
    """It owns the participant's mailbox, its `client_id`s and its rate."""

    __slots__ = ("_ledger", "id", "mailbox", "notice_channel", "profile")

    def __init__(self, ledger: Ledger, profile: Profile) -> None:
        self._ledger = ledger
        self.id = profile.id
        self.profile = profile
        self.notice_channel = direct_channel(MESH, self.id)
        self.mailbox = Mailbox(ledger, self.id)

    @property
    def backlog(self) -> int:
        return self.mailbox.total - self.mailbox.by_account.get(MESH, 0)

    def check_rates(self, limits: Limits, now: float, urgent: bool = False) -> Spending:
        """The rates that a send would draw on. Nothing is used up until `spend`.

        An `urgent` send is counted, but never refused.
        """
        profile, spending = self.profile, []
        for scope, item, default in (
            ("participant", self.id, limits.participant_per_minute),
            ("account", profile.account, limits.account_per_minute),
        ):
            rate = self._ledger.rates.get(scope, item)
            if limit := allowance.rate_limit(rate, default):
                rate = rate or Rate()
                if not urgent:
                    whose = profile.handle if scope == "participant" else f"Account {item}"
                    allowance.check_rate(rate, limit, now, whose)
                spending.append((scope, item, rate))
        return spending

    def spend(self, spending: Spending, now: float) -> None:
        for scope, item, rate in spending:
            allowance.spend(rate, now)
            self._ledger.rates.put(scope, item, rate)
