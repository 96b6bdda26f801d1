"""Reduces an nginx or Apache access log to its status counts and its distinct failures."""

import re
from collections import Counter

from cofferdam.transformer import Origin, Plan, export_transformer

# The Common Log Format, which the combined format extends. A query does not make a failure new.
REQUEST = re.compile(
    r'\S+ \S+ \S+ \[[^]]+\] "(?P<target>[A-Z]+ [^ ?"]+)[ ?][^"]*" (?P<status>\d{3}) '
)


def rank(sample: list[str], origin: Origin) -> int:
    requests = sum(1 for line in sample if REQUEST.match(line))
    return 250 if requests * 2 > len(sample) else 0


def plan(lines: list[str], origin: Origin, budget: int) -> Plan:
    requests = [REQUEST.match(line) for line in lines]
    statuses = Counter(request["status"] for request in requests if request)
    repeats = Counter(request.groups() for request in requests if request)
    counts = ", ".join(f"{count} x {status}" for status, count in sorted(statuses.items()))
    yield f"{statuses.total()} requests: {counts}"

    for index, request in enumerate(requests):
        if request is None:
            yield index
        elif int(request["status"]) >= 400 and (count := repeats.pop(request.groups(), 0)):
            yield index
            if count > 1:
                yield f"{count - 1} more like it"


Transformer = export_transformer(rank, plan)
