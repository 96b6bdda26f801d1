"""A transformer that cuts the DEBUG lines from a log."""

from cofferdam.transformer import Origin, Plan, export_transformer


def is_debug(line: str) -> bool:
    return " DEBUG " in line


def rank(sample: list[str], origin: Origin) -> int:
    return 250 if sum(map(is_debug, sample)) * 2 > len(sample) else 0


def plan(lines: list[str], origin: Origin, budget: int) -> Plan:
    return [index for index, line in enumerate(lines) if not is_debug(line)]


Transformer = export_transformer(rank, plan)
