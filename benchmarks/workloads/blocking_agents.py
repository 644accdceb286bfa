"""The workloads on `meshcore.blocking`: a thread for each agent, and no event loop in sight."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any

from meshcore import Reply, blocking

from ..harness import Figures
from .agents import NO_RATE_LIMITS
from .fan import Fan
from .letters import Letter
from .round_trip import Echo, round_trip_blocking


@contextmanager
def embedded(store: Path | str, handles: Sequence[str]) -> Iterator[list[Any]]:
    with blocking.open_mesh(store, limits=NO_RATE_LIMITS) as mesh:
        yield [mesh.agent(handle) for handle in handles]


def fan(senders: Sequence[Any], receivers: Sequence[Any], each: int) -> Figures:
    workload = Fan(each, width=len(senders))
    handles = [receiver.handle for receiver in receivers]
    latest: dict[int, str] = {}  # each receiver's latest message, until its ack is seen

    def handle(index: int, message: Any) -> None:
        latest[index] = message.id
        workload.arrived(message.text, message.data)

    def send(sender: int, receiver: int, letter: Letter) -> None:
        senders[sender].send(handles[receiver], letter.text, data=letter.data, client_id=letter.key)

    def acknowledged() -> bool:
        for index, message_id in list(latest.items()):
            if senders[index].status(message_id) == "acknowledged":
                del latest[index]
        return not latest

    for index, receiver in enumerate(receivers):
        _serve_until_closed(receiver, partial(handle, index))
    workload.run_blocking(send, acknowledged)
    return workload.figures()


def ask_and_answer(asker: Any, responder: Any, count: int) -> Figures:
    def ask(letter: Letter) -> Echo:
        answer = asker.ask(responder.handle, letter.text, data=letter.data, client_id=letter.key)
        return answer.text, answer.data

    _serve_until_closed(responder, lambda message: Reply(message.text, data=message.data))
    return round_trip_blocking(ask, count)


def _serve_until_closed(agent: Any, handler: Callable[[Any], object]) -> None:
    Thread(target=agent.serve, args=[handler], daemon=True).start()
