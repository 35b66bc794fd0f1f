"""A summary's figures as tables of plain text. The first row of each is its header."""

import math

from sayso.tools.evaluation.problems import Involved
from sayso.tools.evaluation.summary import MOST_UPDATES, Summary

Rows = list[list[str]]


def percent(fraction: float | None) -> str:
    return "–" if fraction is None else f"{100 * fraction:.2f}%"


def number(value: float | None, digits: int = 3) -> str:
    return f"{value:.{digits}f}" if value is not None and math.isfinite(value) else "–"


def updates_name(updates: int) -> str:
    return f"{updates}+" if updates == MOST_UPDATES else str(updates)


def counts(summary: Summary) -> str:
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in summary.trials.items() if count)
    unscored = f" {summary.unscored:,} got no score and count as rejected." if summary.unscored else ""
    return f"Trials: {kinds}.{unscored}"


def rates(summary: Summary) -> Rows:
    rows = [["measure", "value", "95% interval"]]
    for name, field, show in (("EER", "eer", percent), ("least HTER", "hter", percent), ("minDCF", "min_dcf", number)):
        interval = " to ".join(map(show, summary.intervals[field])) if summary.intervals else ""
        rows.append([name, show(getattr(summary.rates, field)), interval])
    return [*rows, ["HTER's threshold", number(summary.rates.threshold), ""], ["Cllr", number(summary.rates.cllr), ""]]


def decisions(summary: Summary) -> Rows:
    return [["as decided", "accepted", "not accepted", "undecided"]] + [
        [kind, percent(decided.accepted), percent(1 - decided.accepted), percent(decided.undecided)]
        for kind, decided in summary.decided.items()
    ]


def reasons(summary: Summary) -> Rows:
    kinds = summary.decided.values()
    names = dict.fromkeys(reason for decided in kinds for reason in decided.reasons)
    return [["reason", *summary.decided]] + [[name, *(f"{d.reasons.get(name, 0):,}" for d in kinds)] for name in names]


def drift(summary: Summary) -> Rows:
    header = [
        "updates",
        "targets",
        "impostors",
        "target mean",
        "impostor mean",
        "EER",
        "best threshold",
        "false accepts",
    ]
    return [header] + [
        [
            updates_name(step.updates),
            f"{step.targets:,}",
            f"{step.impostors:,}",
            number(step.target_mean),
            number(step.impostor_mean),
            percent(step.rates.eer),
            number(step.rates.threshold),
            percent(step.false_accept),
        ]
        for step in summary.drift
    ]


def problems(summary: Summary) -> Rows:
    found = summary.problems
    return [
        ["problem trials", f"{found.count:,}"],
        ["minDCF's threshold", number(found.threshold)],
        ["share of all trials", percent(found.share_of_trials)],
        ["share of impostor trials", percent(found.share_of_impostor_trials)],
        ["minDCF without them", number(found.min_dcf_without)],
        ["models involved", f"{found.models.count:,} of {found.models.out_of:,}"],
        ["segments involved", f"{found.segments.count:,} of {found.segments.out_of:,}"],
    ]


def lengths(summary: Summary) -> Rows:
    sides = {"a model's takes together": summary.problems.models, "a test segment": summary.problems.segments}
    return [["mean seconds", "involved", "the rest"]] + [
        [name, number(side.mean_seconds, 2), number(side.others_mean_seconds, 2)]
        for name, side in sides.items()
        if side.mean_seconds or side.others_mean_seconds
    ]


def suspects(kind: str, involved: Involved) -> Rows:
    return [[kind, "problem trials", "impostor trials", "mean of the others"]] + [
        [one.name, f"{one.problem_trials:,}", f"{one.impostor_trials:,}", number(one.other_mean)]
        for one in involved.worst
    ]


def reverse(summary: Summary) -> Rows:
    oracle = summary.problems.oracle
    systems = {"normal": summary.rates, **summary.reverse, "oracle": oracle} if oracle else {}
    return [["scoring", "EER", "minDCF"]] + [[name, percent(r.eer), number(r.min_dcf)] for name, r in systems.items()]


def as_text(summary: Summary) -> str:
    tables = [table(summary) for table in (rates, decisions, drift, problems, reverse)]
    return "\n\n".join([counts(summary), *(_aligned(rows) for rows in tables if len(rows) > 1)])


def _aligned(rows: Rows) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths, strict=True)]).rstrip() for row in rows
    )
