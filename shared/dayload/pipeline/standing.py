"""Where one delivery stands among the others of its day, and against what came before."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from dayload.core.plurals import listed
from dayload.pipeline.state import Delivery, State

Verdict = Literal[
    "eligible", "loaded", "superseded", "waiting", "held", "rejected", "empty", "shrunk"
]


@dataclass(frozen=True)
class Standing:
    delivery: Delivery
    verdict: Verdict = "eligible"
    reason: str = ""
    accept: tuple[str, ...] = ()
    """For a delivery that is kept back, the names that are most likely the day."""


class Past:
    """What the state knows of a delivery, under the source's present settings."""

    def __init__(self, state: State, settings: str) -> None:
        self.state = state
        self.loaded = state.loaded.delivery if state.loaded else None
        self._settings = settings

    def is_loaded(self, delivery: Delivery) -> bool:
        return bool(self.loaded and delivery.id == self.loaded.id)

    def is_older(self, delivery: Delivery) -> bool:
        """Below what is loaded. A set that has lost a member on purpose keeps its rank."""
        loaded = self.loaded
        if loaded is None or delivery.id == loaded.id:
            return False
        thinned = delivery.kind == loaded.kind and (
            loaded.kind == "combined" or delivery.marker not in (None, loaded.marker)
        )
        return delivery.rank < loaded.rank or (delivery.rank == loaded.rank and not thinned)

    def tried(self, standing: Standing) -> Standing:
        """Apply what an earlier attempt found. New settings give a newer delivery another try."""
        aside = self.state.set_aside.get(standing.delivery.id)
        stands = aside and (aside.settings == self._settings or self.is_older(standing.delivery))
        if aside and stands and standing.verdict == "eligible":
            return Standing(standing.delivery, aside.kind, aside.reason)
        return standing


def some(names: Sequence[str]) -> str:
    if len(names) > 5:
        return listed(names, 4)
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
