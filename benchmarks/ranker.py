"""Both stages on the same test cases, for logs that have no protocol from a paper.

python benchmarks/ranker.py --data ../shared/data [NAME ...]
"""

import argparse
import tempfile
from pathlib import Path

from common import show, train

JDATA = "--events={data}/jdata/events.csv --items={data}/jdata/items.csv --order_events=2"
RUNS = {
    "online-retail": "--events={data}/online-retail/online_retail.csv.gz",
    "jdata": JDATA,
    "jdata-thesis-ranker": JDATA + " --flagfile=pipelines/thesis_ranker.flags --force_ranker",
    "ml-100k": "--events={data}/ml-100k/u.data --user_column=1 --item_column=2 --time_column=4",
    "yoochoose-timed": "--events={data}/yoochoose-timed/clicks.csv",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(RUNS)}; all by default")
    parser.add_argument("--data", required=True)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.names or RUNS:
            flags = [flag.format(data=arguments.data) for flag in RUNS[name].split()]
            metrics = train(Path(scratch) / name, *flags)
            test, ranker = metrics["test"], metrics["ranker"]
            figures = {
                f"{stage} {metric}": round(test[stage][metric], 4)
                for stage in ("retrieval", "final")
                for metric in ("hit_rate@20", "mrr@20")
            }
            verdict = test["difference"]["mrr@20"] if ranker["ships"] else ranker["reason"]
            show(name, {"cases": test["cases"], **figures, "change": verdict, **metrics["command"]})


if __name__ == "__main__":
    main()
