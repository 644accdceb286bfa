"""The checker is only worth what it catches. Each bug here is planted in the real mesh."""

from math import inf

import pytest

from meshcore import Limits, Refusal
from meshcore.actors import endings, offering, posting
from meshcore.actors.cycle import Cycle
from meshcore.actors.handlers import settling
from meshcore.actors.mailbox import Mailbox
from meshcore.actors.presence import Presence
from meshcore.rules import admission, allowance, leases, requests
from meshcore.store.table import Table
from meshcore.testing import PROMISES, mixed_traffic, run_seed
from meshcore.testing.cluster import Disk

LIMITS = Limits(participant_per_minute=8, lease_seconds=5, max_failures=3, retry_seconds=0.1)
BUGS = {}


def breaks(promise):
    return lambda bug: BUGS.setdefault(bug, promise) and bug


def wrap(patch, owner, name):
    """Replace a function with one that is given the real one first."""
    real = getattr(owner, name)
    return lambda faulty: patch.setattr(owner, name, lambda *args, **named: faulty(real, *args, **named))


def disable(patch, owner, name):
    patch.setattr(owner, name, lambda *args, **named: None)


@breaks("nothing_lost")
def answers_before_the_commit(patch):
    @wrap(patch, Cycle, "decide")
    def _(real, cycle, batch, **named):
        commit = real(cycle, batch, **named)
        for call in cycle.done:
            if type(call.command).__name__ == "Send" and not call.cancelled:
                call.deliver()
                call.cancelled = True
        return commit


@breaks("nothing_lost")
def syncs_one_commit_in_five(patch):
    @wrap(patch, Disk, "sync")
    def _(real, disk):
        if len(disk._written) % 5 == 0 or len(disk._written) < 15:
            real(disk)


@breaks("nothing_lost")
def throws_dead_letters_away(patch):
    @wrap(patch, endings, "bury")
    def _(real, world, recipient, channel, seq, mail, **named):
        recipient.mailbox.end(channel, seq, mail, "acknowledged")


@breaks("nothing_lost")
def drops_the_reply_that_comes_with_an_ack(patch):
    @wrap(patch, settling, "send")
    def _(real, world, sender, reply, **named):
        if not reply.reply_to.endswith("_1"):
            real(world, sender, reply, **named)


@breaks("nothing_lost")
def alters_what_it_stores(patch):
    @wrap(patch, posting, "store")
    def _(real, world, sender, conversation, envelope, draft):
        envelope.data_json = None
        return real(world, sender, conversation, envelope, draft)


@breaks("one_per_client_id")
def forgets_client_ids(patch):
    @wrap(patch, Table, "put")
    def _(real, table, *row):
        if table.name != "client_ids":
            real(table, *row)


@breaks("one_per_client_id")
def stores_a_send_that_it_refuses(patch):
    @wrap(patch, posting, "put_in_mailbox")
    def _(real, world, recipient, channel, seq, envelope, mail):
        real(world, recipient, channel, seq, envelope, mail)
        if envelope.client_id == "c1":
            raise Refusal("nobody_listening", "Too late to say so.")


@breaks("nothing_after_ack")
def forgets_an_ack(patch):
    @wrap(patch, Mailbox, "end")
    def _(real, mailbox, channel, seq, mail, state):
        if (state, seq, mail.attempt) != ("acknowledged", 2, 1):
            real(mailbox, channel, seq, mail, state)


@breaks("in_order")
def lets_mail_pass_a_failed_message(patch):
    @wrap(patch, leases, "standing")
    def _(real, mail, now, *rest):
        return leases.Standing.ASIDE if mail.not_before > now else real(mail, now, *rest)


@breaks("in_order")
def serves_the_newest_first(patch):
    @wrap(patch, offering.Offer, "free")
    def _(real, *arguments, **named):
        return reversed(list(real(*arguments, **named)))


@breaks("within_capacity")
def ignores_capacity(patch):
    disable(patch, allowance, "check_room")


@breaks("within_capacity")
def lets_one_stranger_fill_a_mailbox(patch):
    @wrap(patch, allowance, "check_room")
    def _(real, recipient, account, *counts):
        real(recipient, recipient.account, *counts)


@breaks("within_rates")
def allows_one_send_too_many(patch):
    @wrap(patch, allowance, "check_rate")
    def _(real, rate, limit, *rest):
        real(rate, limit + 1, *rest)


@breaks("one_ending")
def takes_an_answer_after_the_timeout(patch):
    disable(patch, requests, "check_answerable")


@breaks("one_ending")
def keeps_quiet_about_a_timeout(patch):
    disable(patch, endings, "_time_out")


@breaks("nobody_unadmitted")
def admits_everybody(patch):
    patch.setattr(admission, "admits", lambda *args, **named: True)


@breaks("work_drains")
def lets_the_dead_keep_their_leases(patch):
    patch.setattr(Presence, "lease_end", lambda *args: inf)


@breaks("work_drains")
def never_frees_the_room_of_a_dead_letter(patch):
    @wrap(patch, Mailbox, "end")
    def _(real, mailbox, channel, seq, mail, state):
        real(mailbox, channel, seq, mail, state)
        mailbox.total += state == "dead"


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.__name__)
def test_the_checker_catches_a_mesh_that(bug, monkeypatch):
    bug(monkeypatch)
    for seed in range(300):
        run = run_seed(mixed_traffic, seed, limits=LIMITS)
        if BUGS[bug] in {violation.promise for violation in run.violations}:
            return
    pytest.fail(f"No seed broke {BUGS[bug]}")


def test_every_promise_has_a_planted_bug():
    assert set(BUGS.values()) == set(PROMISES)


@pytest.mark.parametrize("seed", range(10))
def test_the_same_runs_pass_with_no_bug_planted(seed):
    run = run_seed(mixed_traffic, seed, limits=LIMITS)
    assert not run.failed, run.report()
