"""One SVG bar chart of CPU per event. It has no background, and its colours read on light and on dark."""

from collections.abc import Mapping

TEXT, PEER, OURS = "#768390", "#9aa4af", "#2f81f7"
WIDTH, LEFT, LONGEST, TOP, BAR, GROUP = 720, 130, 500, 68, 20, 60


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{" " if attributes else ""}{attributes}>{text}</text>'


def _bar(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{height}" rx="2" fill="{colour}"/>'


def draw(figures: Mapping[str, tuple[float, float]]) -> str:
    """Each workload has the microseconds of Kafka Streams, and then of Tideline."""
    title = "CPU per event, in microseconds (less is better)"
    scale, height = LONGEST / max(map(max, figures.values())), TOP + GROUP * len(figures)
    shapes = [f"<title>{title}</title>", _text(LEFT, 22, title, 'font-size="16" font-weight="600"')]
    for x, colour, name in ((LEFT, PEER, "Kafka Streams"), (LEFT + 140, OURS, "Tideline")):
        shapes += [_bar(x, 38, 12, 12, colour), _text(x + 18, 49, name)]
    for row, (name, (peer, ours)) in enumerate(figures.items()):
        y = TOP + GROUP * row
        gain = f" ({peer / ours:.1f} times less)" if peer > ours else ""
        shapes += [
            _text(LEFT - 12, y + BAR + 6, name, 'text-anchor="end"'),
            _bar(LEFT, y, peer * scale, BAR, PEER),
            _text(LEFT + peer * scale + 8, y + 15, f"{peer:.1f}"),
            _bar(LEFT, y + BAR + 2, ours * scale, BAR, OURS),
            _text(LEFT + ours * scale + 8, y + BAR + 17, f"{ours:.1f}{gain}", f'fill="{OURS}" font-weight="600"'),
        ]
    size = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
    font = f'font-family="system-ui, Helvetica, Arial, sans-serif" font-size="14" fill="{TEXT}"'
    return "\n  ".join([f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size} {font}>', *shapes]) + "\n</svg>\n"
