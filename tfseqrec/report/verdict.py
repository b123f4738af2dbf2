"""Whether to ship, and why, in plain sentences."""

from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any, Literal, NamedTuple

from tfseqrec.report import wording

Tone = Literal["good", "unclear", "bad", "info"]
Record = Mapping[str, Any]

_FEW_SEQUENCES = 30
_MANY_UNKNOWN = 0.05
_LOW_RECALL = 0.9


class Finding(NamedTuple):
    tone: Tone
    text: str


class Verdict(NamedTuple):
    tone: Tone
    headline: str
    findings: list[Finding]


def verdict_of(metrics: Record) -> Verdict:
    test = metrics["test"]
    tasks = {"the next item": test, "the next basket": test.get("next_basket", {})}
    leads = [_lead(task, results) for task, results in tasks.items() if "lead" in results]
    gate = list(_gate(metrics))
    findings = [*leads, *(Finding("unclear", text) for text in _cautions(metrics))]
    tones = {finding.tone for finding in leads}
    if any(finding.tone == "bad" for finding in gate):
        return Verdict("bad", "Held back: the live version stays.", gate + findings)
    findings += gate
    if not leads:
        return Verdict("unclear", "No verdict: no baseline was scored.", findings)
    if test["sequences"] < _FEW_SEQUENCES:
        return Verdict("unclear", "No verdict: the test is too small.", findings)
    if tones == {"good"}:
        return Verdict("good", "Fit to ship: it beats every baseline.", findings)
    if "good" in tones:
        won, other = tasks if leads[0].tone == "good" else reversed(tasks)
        headline = f"Mixed: it beats the baselines on {won}, not on {other}."
        return Verdict("unclear", headline, findings)
    if "bad" in tones:
        return Verdict("bad", "Do not ship: a baseline does better.", findings)
    return Verdict("unclear", "Not proven: it is no clear gain on a baseline.", findings)


def _lead(task: str, results: Record) -> Finding:
    lead = results["lead"]
    tone: Tone = "good" if lead["low"] > 0 else "bad" if lead["high"] < 0 else "unclear"
    how = {"good": "better than", "bad": "worse than", "unclear": "about as well as"}[tone]
    metric, rival = lead["metric"], results["baselines"][lead["over"]]
    return Finding(
        tone,
        f"It predicts {task} {how} the best baseline, “{wording.recommender(lead['over'])}”: "
        f"{wording.metric(metric)} {results['final'][metric]:.3f} against {rival[metric]:.3f} "
        f"(95% interval of the difference {lead['low']:+.3f} to {lead['high']:+.3f}).",
    )


def _gate(metrics: Record) -> Iterator[Finding]:
    if (gate := metrics.get("gate")) and gate["verdict"] == "held_back":
        yield Finding("bad", f"It was held back: {gate['reason']}.")
    elif gate:
        is_unchecked = gate["live_version"] is not None and not gate["cases"]
        text = f"It was published as version {PurePath(metrics['export']).name}: {gate['reason']}."
        yield Finding("unclear" if is_unchecked else "info", text)


def _cautions(metrics: Record) -> Iterator[str]:
    test = metrics["test"]
    if test["sequences"] < _FEW_SEQUENCES:
        yield f"The test has only {test['sequences']} users or sessions. Give it a longer log."
    for key, where in (
        ("by_history_length", "after histories of length"),
        ("by_item_events", "in these groups by item popularity"),
    ):
        if behind := [part for part in test[key] if "lead" in part and part["lead"]["high"] < 0]:
            share = sum(part["cases"] for part in behind) / test["cases"]
            spans = ", ".join(map(wording.span, behind))
            yield f"A baseline does better {where}: {spans} ({share:.0%} of cases)."
    if (unknown := test["unknown_targets"] / test["cases"]) > _MANY_UNKNOWN:
        yield f"{unknown:.0%} of next items were unknown to the model. Retrain it often."
    if (recall := metrics["index"]["recall@100"]) < _LOW_RECALL:
        yield f"The index finds only {recall:.0%} of the best 100 items. Raise --index_recall."
