"""The moves that the state machine makes."""

from dataclasses import replace
from random import Random

from hypothesis import note
from hypothesis import strategies as st
from hypothesis.stateful import initialize, rule

from meshcore.model import actions, commands

from . import model as plain
from .letters import Draft
from .model import account
from .twins import AGENTS, TICK, Twins

SPEAKERS = [*AGENTS, "acme/a", "acme/a", "acme/b", "bolt/c", "acme"]
READERS = ["first", "last", "unconnected"]
"""Named for the node that each is connected to. The third's leases outlast any node."""
TEXTS = ["yes", "> Y ES", "no"]
AGENT_SETTINGS = {
    "visibility": ["private", "public"],
    "admits": ["anyone", "team", ["acme"], ["bolt/c"]],
    "blocked": [[], [], ["bolt"], ["acme/a"]],
    "capacity": [1, 2, 3, plain.CAPACITY],
    "queue": [True, False],
    "one_way": [None, None, "Write to my owner."],
    "confirm": [[], ["*"], ["pay"]],
}
ACME_SETTINGS = {"team": [[], ["bolt"]], "answered_by": [None, "acme/a"], "blocked": [[], ["cove"]]}

# Left to pick rules and arguments itself, Hypothesis favours simple ones and seldom reaches a deep state.
# So each step draws one seed, which picks a move by these weights. A failure still shrinks to a few steps.
SEEDS = st.binary(min_size=6, max_size=6).map(Random)
MOVES = {
    "send": 6,
    "send_again": 1,
    "read": 6,
    "settle_late_or_wrongly": 3,
    "converse": 3,
    "answer_at_the_deadline": 1,
    "decide_or_retry": 3,
    "change_settings": 2,
    "leave_or_close": 1,
    "start_or_stop_listening": 1,
    "let_time_pass": 4,
    "restart": 1,
    "compare": 1,
}


def sometimes(random, chance, *values):
    return random.choice(values) if values and random.random() < chance else None


class MeshMachine(Twins):
    def recent(self, random, letters):
        return random.choice(letters[-6:]) if letters else None

    def draft(self, random, sender, to, **fields):
        soon = int(self.model.now) + random.choice([1, 5, 30])
        chosen = {
            "type": sometimes(random, 0.15, "pay"),
            "deadline": sometimes(random, 0.6 if fields.get("correlation_id") else 0.1, soon),
            "max_turns": sometimes(random, 0.05, 2, 3),
            "closes_at": sometimes(random, 0.05, soon + 0.5),
            "cost": sometimes(random, 0.25, 1, 2, 3) or 0,
            "max_cost": sometimes(random, 0.15, 2, 3),
        }
        return Draft(sender, to, random.choice(TEXTS), f"send-{next(self.numbers)}", **chosen | fields)

    def fresh_draft(self, random):
        sender = random.choice(SPEAKERS)
        others = [handle for handle in SPEAKERS if handle != sender or random.random() < 0.1]
        return self.draft(
            random,
            sender,
            random.choice(others),
            correlation_id=sometimes(random, 0.4, f"{sender}-{random.randrange(5)}"),
            caused_by=sometimes(random, 0.4, *self.model.where(recipient=sender)[-2:]),
            thread_name=sometimes(random, 0.2, "job"),
        )

    def answer(self, random, letter):
        """By `reply_to`, by `correlation_id`, or by both."""
        correlation_id = sometimes(random, 0.5, letter.draft.correlation_id) if letter.is_request else None
        return self.draft(
            random,
            letter.recipient,
            letter.sender,
            reply_to=sometimes(random, 0.5, letter) if correlation_id else letter,
            correlation_id=correlation_id,
            final=not letter.is_request or letter.ending is not None or random.random() < 0.8,
        )

    @initialize(random=SEEDS)
    def begin(self, random):
        for handle in AGENTS:
            # Whether a change of `max_turns` reaches threads that are open already is not promised.
            max_turns = sometimes(random, 0.3, 1, 3, 9)
            visibility = random.choice(["public", "public", "private"])
            self.configure(random, handle, visibility=visibility, max_turns=max_turns)
        for _ in range(2):
            self.change_settings(random)
        self.send(random)

    @rule(random=SEEDS)
    def step(self, random):
        [move] = random.choices(list(MOVES), list(MOVES.values()))
        getattr(self, move)(random)

    def send(self, random):
        self.send_all(random, [self.fresh_draft(random) for _ in range(random.choice([1, 2, 6]))])

    def send_again(self, random):
        change = random.choice([{}, {}, {"text": "other words"}, {"to": random.choice(AGENTS)}])
        draft = random.choice([d for d in self.drafts if d.final])
        self.send_all(random, [draft, replace(draft, **({} if draft.correlation_id else change))])

    def read(self, random):
        if letter := self.recent(random, self.model.where(state="waiting")):
            reader = random.choice(READERS)
            for given in self.read_as(letter.recipient, reader, random.choice([1, 2, 50])):
                if how := sometimes(random, 0.6, "ack", "ack", "nack", "nack", "reject"):
                    self.settle(given, reader, how)

    def settle_late_or_wrongly(self, random):
        delivered = [letter for letter in self.model.where(state="waiting") if letter.attempts]
        if letter := self.recent(random, sometimes(random, 0.8, delivered) or self.model.letters):
            reader = sometimes(random, 0.5, letter.holder) or random.choice(READERS)
            self.settle(letter, reader, random.choice(["ack", "nack", "renew", "reject"]))

    def converse(self, random):
        letter = self.recent(random, self.model.letters)
        for _ in range(random.randint(1, 4) if letter else 0):
            self.read_as(letter.recipient, random.choice(READERS), 50)
            if letter.attempts:
                self.send_all(random, [self.answer(random, letter)])
                letter = self.model.letters[-1]

    def answer_at_the_deadline(self, random):
        """No cycle runs between the clock's move and the answer, so its timer has not fired yet."""
        waiting = [m for m in self.model.where(is_request=True, ending=None) if m.draft.deadline]
        if request := self.recent(random, waiting):
            self.read_as(request.recipient, "first", 50)
            if request.attempts:
                self.wait(max(0, request.draft.deadline - self.model.now - 3 * TICK))
                self.pass_time(random.choice([1, 2, 3]) * TICK)
                self.send_all(random, [self.answer(random, request)])

    def decide_or_retry(self, random):
        for letter in [
            m for m in self.model.letters if m.state in ("held", "dead") and random.random() < 0.6
        ]:
            if letter.state == "dead":
                command = actions.Retry(self.id_of(letter))
            else:
                command = actions.Decide(self.id_of(letter), approve=random.random() < 0.6)
            (self.model.requeue if getattr(command, "approve", True) else self.model.deny)(letter)
            self.call(self.any_node(random), account(letter.recipient), command)

    def change_settings(self, random):
        handle = random.choice([*AGENTS, "acme/a", "acme"])
        choices = ACME_SETTINGS if handle == "acme" else AGENT_SETTINGS
        self.configure(
            random, handle, **{key: random.choice(choices[key]) for key in random.sample([*choices], 2)}
        )

    def leave_or_close(self, random):
        if not (letter := self.recent(random, self.model.letters)):
            return
        who, receipt = random.choice(sorted(letter.pair)), self.receipts[letter]
        if who not in self.model.members[letter.pair]:
            return
        if random.random() < 0.6:
            self.model.members[letter.pair].remove(who)
            self.call(self.any_node(random), who, actions.Leave(receipt.channel))
        else:
            if not letter.thread.closed:
                self.model.close(letter.thread, "closed")
            self.call(self.any_node(random), who, actions.CloseThread(receipt.thread_id, receipt.channel))

    def start_or_stop_listening(self, random):
        handle = random.choice(AGENTS)
        self.model.listening ^= {handle}
        self.call(0, handle, (commands.Attend if handle in self.model.listening else commands.Detach)("loop"))

    def let_time_pass(self, random):
        self.wait(random.choice([0.5, 2, 4, plain.LEASE_SECONDS - 1, plain.LEASE_SECONDS, 61]))

    def restart(self, random):
        node, crash = self.any_node(random), random.random() < 0.6
        note(f"node {node} {'crashes' if crash else 'restarts'}")
        self.cluster.restart(node, crash=crash)
        if node == 0:
            self.model.disconnect("first")
            self.model.listening.clear()
        if node == self.nodes - 1:
            self.model.disconnect("last")
        for _ in range(5 if crash and self.nodes > 1 else 0):  # The others must notice its silence.
            self.wait(1)

    def compare(self, random):
        self.compare_everything(self.any_node(random))
