"""What tuners and trackers share: a line per trial, which may not have finished, and is named by its settings."""

from collections.abc import Mapping

from foldwise._core.errors import FoldwiseError, listing
from foldwise._load.reader.proposal import Proposal, Role
from foldwise._load.reader.table import whole


def keep_finished(proposal: Proposal, column: str | None, done: str) -> None:
    if column is None or column not in proposal.free:
        return
    proposal.give(column, "filter", "layout")
    states = proposal.table[column].cast(str).str.replace(r"^\w+\.", "").str.to_uppercase()  # also TrialState.FAIL
    counts = states.filter(states != done).alias("state").value_counts().sort("state")
    others = listing(f"{count:,} {state}" for state, count in counts.rows())
    if not (states == done).any():
        raise FoldwiseError(f"{proposal.table.name} has no line that is {done}. Save it when some have finished.")
    proposal.table = proposal.table.where(states == done)
    if counts.height:
        proposal.remark(f"Left out as unfinished: {others}.")


def settings_of(proposal: Proposal, names: Mapping[str, str]) -> list[dict[str, str]]:
    """For each line, the settings that it has. `names` holds their names by column."""
    settings: list[dict[str, str]] = [{} for _ in range(proposal.table.height)]
    for column, name in names.items():
        proposal.roles[column] = Role("setting", "layout")
        for line, value in zip(settings, whole(proposal.table[column]), strict=True):
            if value is not None:
                line[name] = f"{value:.6g}" if isinstance(value, float) else str(value)
    return settings
