"""Prints the tables that the docs quote: names on the left, numbers on the right."""


def print_heading(*headings: str) -> None:
    print()
    print_row(*headings)
    print_row("---", *["---:"] * (len(headings) - 1))


def print_row(*texts: str) -> None:
    print("| " + " | ".join(texts) + " |")
