"""Does the same thing to real nodes and to the model, and compares every answer."""

import sys
from collections import Counter
from datetime import UTC, datetime
from itertools import count

from hypothesis import note
from hypothesis.stateful import RuleBasedStateMachine

from meshcore import Limits, Refusal
from meshcore.model import commands, queries
from meshcore.model.management import Configure
from meshcore.model.views import OPERATOR, Caller

from . import model as plain
from .cluster import Cluster
from .model import Model, Refused, account

START = 1_900_000_020
TICK = 2**-12
OWNERS = ["acme", "bolt", "cove"]
AGENTS = ["acme/a", "acme/b", "bolt/c", "cove/d"]


def moment(seconds):
    return seconds and datetime.fromtimestamp(seconds, UTC)


def expecting(action, *args):
    try:
        return action(*args)
    except Refused as refused:
        return refused


class Twins(RuleBasedStateMachine):
    nodes = 1
    idle_seconds = 30
    seen: Counter
    """The outcomes that were reached, over all runs."""

    def __init__(self):
        super().__init__()
        limits = Limits(
            participant_per_minute=plain.PER_PARTICIPANT,
            account_per_minute=plain.PER_ACCOUNT,
            lease_seconds=plain.LEASE_SECONDS,
            retry_seconds=plain.RETRY_SECONDS,
            max_failures=plain.MAX_FAILURES,
            max_hops=plain.MAX_HOPS,
            max_turns=plain.MAX_TURNS,
            capacity=plain.CAPACITY,
            idle_seconds=self.idle_seconds,
        )
        self.model = Model(OWNERS + AGENTS, START)
        self.cluster = Cluster(self.nodes, limits, START)
        self.drafts, self.receipts, self.numbers = [], {}, count()
        created = self.cluster.call(0, [(OPERATOR, Configure(handle, {})) for handle in self.model.settings])
        self.callers = {None: OPERATOR} | {me.handle: Caller(me.id) for me in created}

    def teardown(self):
        try:
            if sys.exception() is None:  # Otherwise a later difference would hide the first.
                for node in range(self.nodes):
                    self.compare_everything(node)
        finally:
            self.cluster.close()

    def call(self, node, who, command, expected=None, *, connected=True):
        [result] = self.cluster.call(node, [(self.callers[who], command)], connected=connected)
        self.check(who, command, result, expected)
        return result

    def check(self, who, command, result, expected):
        code = result.code if isinstance(result, Refusal) else None
        note(f"{self.model.now - START:.3f} {who}: {command} -> {code or 'done'}")
        assert code == (str(expected) if isinstance(expected, Refused) else None), (result, expected)
        self.seen[code] += 1

    def call_as_reader(self, who, reader, command, expected=None):
        node = -1 if reader == "last" else 0
        return self.call(node, who, command, expected, connected=reader != "unconnected")

    def any_node(self, random):
        return random.randrange(self.nodes)

    def pass_time(self, seconds=TICK):
        self.model.pass_time(seconds)
        self.cluster.now = self.model.now

    def every_node_wakes(self):
        for node in range(self.nodes):
            self.cluster.call(node, [(OPERATOR, queries.WhoAmI())])

    def wait(self, seconds):
        self.pass_time(seconds)
        self.every_node_wakes()

    def id_of(self, letter):
        return letter and self.receipts[letter].id

    def send_all(self, random, drafts):
        """They share one cycle."""
        self.pass_time()
        sends = [(self.callers[draft.sender], self.command_for(draft)) for draft in drafts]
        results = self.cluster.call(self.any_node(random), sends)
        for draft, (_, command), receipt in zip(drafts, sends, results, strict=True):
            self.drafts.append(draft)
            expected = expecting(self.model.send, draft)
            self.check(draft.sender, command, receipt, expected)
            if not isinstance(expected, Refused):
                letter, duplicate = expected
                assert (receipt.seq, receipt.duplicate, receipt.crossed) == (
                    letter.seq,
                    duplicate,
                    letter.crossed,
                )
                assert receipt.delivery.connected == letter.connected
                assert receipt.id == self.receipts.setdefault(letter, receipt).id
                assert receipt.thread_id == self.receipts[letter.thread.letters[0]].thread_id
                self.seen["duplicate"] += duplicate
        self.pass_time()

    def command_for(self, draft):
        return commands.Send(
            draft.to,
            draft.text,
            client_id=draft.client_id,
            type=draft.type,
            reply_to=self.id_of(draft.reply_to),
            caused_by=self.id_of(draft.caused_by),
            correlation_id=draft.correlation_id,
            final=draft.final,
            deadline=moment(draft.deadline),
            thread_id=draft.thread_name,
            max_turns=draft.max_turns,
            closes_at=moment(draft.closes_at),
            cost=draft.cost or None,
            max_cost=draft.max_cost,
        )

    def read_as(self, recipient, reader, limit):
        self.pass_time()
        runs = self.model.readable(recipient, reader)
        batch = self.call_as_reader(recipient, reader, commands.Read(limit=limit, reader=reader))
        by_id = {receipt.id: letter for letter, receipt in self.receipts.items()}
        letters = [by_id[message.id] for message in batch.messages]
        assert len(letters) == min(limit, sum(map(len, runs.values())))
        longest = max(Counter(letter.pair for letter in letters).values(), default=0)
        for pair, run in runs.items():
            share = [letter for letter in letters if letter.pair == pair]
            assert share == run[: len(share)], "a conversation is out of order"
            assert len(share) >= min(len(run), longest - 1), "a conversation missed its turn"
        for letter, message in zip(letters, batch.messages, strict=True):
            self.model.deliver(letter, reader)
            assert (message.sender, message.text) == (letter.sender, letter.draft.text)
            assert (message.attempt, message.hops) == (letter.attempts, letter.hops)
            assert message.from_owner == (letter.sender == account(recipient))
            self.seen["redelivered"] += letter.attempts > 1
        return letters

    def settle(self, letter, reader, how):
        if how == "nack" and letter.holder not in (None, reader) and not self.model.is_leased(letter):
            return  # Whether a nack counts after another reader's lease has lapsed is not promised.
        ids = [self.id_of(letter)]
        command = {
            "ack": commands.Ack(ids, reader),
            "renew": commands.Renew(ids, reader),
            "nack": commands.Nack(ids, reader),
            "reject": commands.Nack(ids, reader, reject=True),
        }[how]
        self.call_as_reader(
            letter.recipient, reader, command, expecting(self.model.settle, letter, reader, how)
        )

    def configure(self, random, handle, **settings):
        self.model.settings[handle].update(settings)
        self.call(self.any_node(random), None, Configure(handle, settings))

    def compare_everything(self, node):
        model = self.model

        def ask(who, command):
            return self.cluster.call(node, [(self.callers[who], command)])[0]

        for handle in model.settings:
            me = ask(handle, queries.WhoAmI())
            assert me.backlog == len(model.unacknowledged(handle)), handle
            notices = Counter()
            for notice in ask(handle, queries.Peek(notices=True, limit=1000)):
                notices[handle, notice.type.rpartition(".")[2]] += notice.data["count"]
            assert notices == {key: number for key, number in model.notices.items() if key[0] == handle}
            listed = {conversation.id for conversation in ask(handle, queries.Conversations()).items}
            assert listed == {r.channel for m, r in self.receipts.items() if handle in model.members[m.pair]}
        for owner in OWNERS:
            for state, query in (("held", queries.Held()), ("dead", queries.DeadLetters())):
                expected = {self.id_of(m) for m in model.where(state=state) if account(m.recipient) == owner}
                assert {letter.id for letter in ask(owner, query).items} == expected
        for letter, receipt in self.receipts.items():
            # An owner sees its agents' conversations for good, but its own only until it leaves.
            agents = [handle for handle in (letter.sender, letter.recipient) if "/" in handle]
            if not agents:
                continue
            owner, thread = account(agents[0]), letter.thread
            assert ask(owner, queries.GetMessage(receipt.id)).status == model.status(letter), letter
            self.seen[model.status(letter)] += 1
            if letter is thread.letters[0]:
                state = ask(owner, queries.GetThread(receipt.thread_id, receipt.channel))
                assert (state.closed, state.turns, state.cost) == (
                    thread.closed,
                    thread.turns(),
                    thread.cost(),
                )
                self.seen[thread.closed] += 1
            if letter.is_request:
                self.compare_ending(letter, ask(letter.sender, commands.AwaitEnding(receipt.id)))

    def compare_ending(self, request, ending):
        if isinstance(request.ending, str):
            assert ending.code is not None
            assert ending.message is None or ending.message.type == request.ending
            self.seen[request.ending] += 1
        elif request.ending is None or request.ending.state == "held":
            assert ending is None
        else:
            assert (ending.code, ending.message.id) == (None, self.id_of(request.ending))
            self.seen["answered"] += 1
