import json
from html.parser import HTMLParser

import pytest

from tfseqrec.report.page import render, ticks
from tfseqrec.report.verdict import verdict_of


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def metrics(shop_model, shop_run):
    return json.loads((shop_run / "run" / "metrics.json").read_text())


def test_a_run_writes_a_page_of_its_figures_that_needs_no_other_file(metrics, shop_run, shop_log):
    html = (shop_run / "run" / "report.html").read_text("utf-8")
    page, test = Page(html), metrics["test"]
    assert not page.attributes & {"src", "href"} and "url(" not in html
    low, high = test["intervals"]["final"]["mrr@20"]
    assert f"{test['final']['mrr@20']:.3f}{low:.3f}\N{EN DASH}{high:.3f}" in page.text
    assert f"{metrics['latency']['median_ms']:.1f} ms" in page.text
    assert "Fit to ship" in page.text and "published as version 1" in page.text
    first = test["examples"][0]["recommended"][0]
    names = dict(zip(shop_log.items.item_ids, shop_log.items.names, strict=True))
    assert f"{names[first['id']]} {first['id']}" in page.text
    assert len(metrics["curves"]["retrieval"]["loss"]) == 3
    assert page.tags.count("circle") == sum(len(fit["loss"]) for fit in metrics["curves"].values())


def test_slices_add_up_to_the_whole_test(metrics):
    test = metrics["test"]
    for key in ("by_history_length", "by_item_events"):
        total = sum(part["cases"] * part["final"]["mrr@20"] for part in test[key])
        assert total / test["cases"] == pytest.approx(test["final"]["mrr@20"])
    new = test["by_item_events"][0]
    assert new["to"] == 0 and new["cases"] >= test["unknown_targets"]


def test_users_text_stays_text(metrics):
    plain = Page(render(metrics, "run"))
    nasty = """<script>alert("x")</script> '"><img src=x onerror=1> {{ 7 * 7 }} &amp;"""
    for example in metrics["test"]["examples"]:
        for item in (*example["history"], *example["recommended"], example["next"]):
            item.update(id=nasty, name=item["name"] and nasty)
    metrics["settings"]["cluster_by"] = [nasty]
    page = Page(render(metrics, nasty))
    assert page.tags == plain.tags and page.attributes == plain.attributes
    assert page.text.count(nasty) > 50


def test_a_page_does_without_what_a_run_may_lack(metrics):
    del metrics["latency"], metrics["curves"], metrics["test"]["difference"]
    metrics["ranker"] = {"ships": False, "reason": "it is 5% worse"}
    test = metrics["test"]
    for results in (test, *test["by_history_length"], *test["by_item_events"]):
        results["baselines"] = {}
        del results["lead"]
    text = Page(render(metrics, "run")).text
    assert "No verdict" in text and "left out: it is 5% worse." in text and "Not measured" in text


AHEAD, LEVEL, BEHIND = (0.01, 0.03), (-0.01, 0.01), (-0.03, -0.01)


def results_with(interval):
    lead = {"over": "popularity", "metric": "mrr@20", "low": interval[0], "high": interval[1]}
    return {"final": {"mrr@20": 0.2}, "baselines": {"popularity": {"mrr@20": 0.2}}, "lead": lead}


def small_metrics(item=AHEAD, basket=None, **test):
    sizes = {"cases": 1000, "sequences": 100, "unknown_targets": 0}
    test = results_with(item) | sizes | {"by_history_length": [], "by_item_events": []} | test
    baskets = {"next_basket": results_with(basket)} if basket else {}
    return {"test": test | baskets, "index": {"recall@100": 1.0}}


@pytest.mark.parametrize(
    ("given", "headline"),
    [
        ({}, "Fit to ship"),
        ({"basket": AHEAD}, "Fit to ship"),
        ({"basket": BEHIND}, "Mixed: it beats the baselines on the next item, not"),
        ({"item": LEVEL, "basket": AHEAD}, "Mixed: it beats the baselines on the next basket, not"),
        ({"item": LEVEL}, "Not proven"),
        ({"item": BEHIND}, "Do not ship"),
        ({"sequences": 5}, "No verdict"),
    ],
)
def test_the_verdict_follows_the_intervals(given, headline):
    assert verdict_of(small_metrics(**given)).headline.startswith(headline)


def test_a_model_that_was_held_back_is_not_called_fit():
    gate = {"verdict": "held_back", "reason": "clearly worse than version 3"}
    verdict = verdict_of(small_metrics() | {"gate": gate, "export": None})
    assert verdict.headline.startswith("Held back") and "version 3" in verdict.findings[0].text


def test_weak_spots_are_named():
    weak = results_with(BEHIND) | {"from": 1, "to": 4, "cases": 250}
    assert len(verdict_of(small_metrics()).findings) == 1
    metrics = small_metrics(by_item_events=[weak], unknown_targets=200)
    _, slices, unknown, index = verdict_of(metrics | {"index": {"recall@100": 0.5}}).findings
    assert "1 to 4" in slices.text and "25% of cases" in slices.text
    assert "20%" in unknown.text and "50%" in index.text


@pytest.mark.parametrize("values", [[0.0], [5.0], [-0.31, -0.3], [6.93, 0.02], [1e-6, 2e-6]])
def test_ticks_are_few_and_enclose_the_values(values):
    marks = ticks(values)
    assert 2 <= len(marks) <= 6 and marks[0] <= min(values) and max(values) <= marks[-1]
