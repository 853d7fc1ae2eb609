"""The main finding of each kind of analysis, as a sentence that follows from its main table."""

import pandas as pd

from entropy_core.formatting import Message
from entropy_core.units import format_count

_QUOTED_DISTANCE = 10


def describe_finding(kind: str, table: pd.DataFrame) -> str:
    """Return "" if the table has no confirmed value."""
    column, describe_rows = {
        "temperature": ("entropy", _describe_temperatures),
        "distance": ("entropy_within", _describe_distances),
        "sites": ("entropy", _describe_sites),
        "pairs": ("mutual_information", _describe_pairs),
        "mutations": ("log_probability_ratio", _describe_mutations),
        "subfamilies": ("weight", _describe_subfamilies),
    }[kind]
    return describe_rows(rows) if len(rows := table.dropna(subset=column)) else ""


def label_sites(numbers: pd.Series, letters: pd.Series) -> list[str]:
    """Return labels such as "K15". A gap or a digit is left out, since it would read as part of the number."""
    return [
        f"{letter if isinstance(letter, str) and letter.isalpha() else ''}{number:.10g}"
        for number, letter in zip(numbers, letters, strict=True)
    ]


def get_site_letters(sites: pd.DataFrame) -> pd.Series:
    """Return the target's letters if there is a target, and otherwise the most probable ones."""
    return sites.target_letter if sites.target_letter.notna().any() else sites.consensus_letter


def _describe_temperatures(rows: pd.DataFrame) -> str:
    ends = [
        Message("{entropy:nats} at T = {value:.4g}", entropy=(row.entropy, row.entropy_error), value=row.temperature)
        for _, row in rows.iloc[[0, -1]].iterrows()
    ]
    template = "The entropy goes from {first} to {last}." if len(rows) > 1 else "The entropy is {first}."
    return Message(template, first=ends[0], last=ends[1])


def _describe_distances(rows: pd.DataFrame) -> str:
    row = rows.loc[(rows.distance - min(_QUOTED_DISTANCE, (rows.distance.max() + 1) // 2)).abs().idxmin()]
    return Message(
        "Within {distance:.0f} mutations of the target, the model allows effectively {count} sequences: their entropy "
        "is {entropy:nats}.",
        distance=row.distance,
        count=format_count(row.entropy_within),
        entropy=(row.entropy_within, row.entropy_within_error),
    )


def _describe_sites(rows: pd.DataFrame) -> str:
    ranked = rows.sort_values("entropy").iloc[[-1, 0]]
    labels = label_sites(ranked.site, get_site_letters(ranked))
    entropies = list(zip(ranked.entropy, ranked.entropy_error, strict=True))
    return Message(
        "The most variable site is {first}, with an entropy of {high:nats}, and the most conserved is {last}, with "
        "{low:nats}.",
        first=labels[0],
        last=labels[1],
        high=entropies[0],
        low=entropies[1],
    )


def _describe_pairs(rows: pd.DataFrame) -> str:
    top = rows.head(1)
    return Message(
        "Sites {first} and {second} have the highest mutual information, {value:nats}.",
        first=label_sites(top.site_i, top.letter_i)[0],
        second=label_sites(top.site_j, top.letter_j)[0],
        value=(top.mutual_information.item(), top.mutual_information_error.item()),
    )


def _describe_mutations(rows: pd.DataFrame) -> str:
    best = rows.loc[rows.log_probability_ratio.idxmax()]
    return Message(
        "Of {count:,} single substitutions, {favored:,} are more probable than the target. The most probable is "
        "{name}, which changes ln P by {ratio:+.2f nats}.",
        count=len(rows),
        favored=int((rows.log_probability_ratio > 0).sum()),
        name=best.mutation,
        ratio=best.log_probability_ratio,
    )


def _describe_subfamilies(rows: pd.DataFrame) -> str:
    first = rows.iloc[0]
    return Message(
        "{count} subfamilies were found. The most probable has a weight of {weight:.1%} and an entropy of "
        "{entropy:nats}."
        if len(rows) > 1
        else "No separate subfamilies were found. The model's entropy is {entropy:nats}.",
        count=len(rows),
        weight=first.weight,
        entropy=(first.entropy, first.entropy_error),
    )
