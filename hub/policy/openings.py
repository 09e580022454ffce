"""What a task may reach outside its workspace: its record, and the working folders of its CLI."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hub.policy.places import Place, names_config

if TYPE_CHECKING:
    from adapters.protocol import WorkingFolder


@dataclass(frozen=True, slots=True)
class Openings:
    record: str | None = None
    working: Sequence["WorkingFolder"] = ()

    def may_read(self, place: Place, named_in: str) -> bool:
        """`named_in` is the command or the path as the model wrote it."""
        return place.is_of(self.record) or any(
            place.real.parent == folder.path and place.real.name in named_in
            if folder.shared
            else place.real.is_relative_to(folder.path)
            for folder in self.working
            if not place.is_aahubs
        )

    def takes_notes(self, place: Place) -> bool:
        """Only Markdown that no program would take for settings, a hook or a skill."""
        return place.real.suffix == ".md" and any(
            folder.for_notes
            and (place.real.parent == folder.path if folder.shared else folder.path in place.real.parents)
            and not names_config(place.real.relative_to(folder.path).as_posix())
            for folder in self.working
        )
