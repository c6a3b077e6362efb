"""This module finds why an effect arose, from the traced packets, and words the causes and their remedies."""

from dataclasses import dataclass

from ...experiments.trials.from_cells import varies_by_chance
from ..causes.explanation import explain_connection, list_largest_causes
from ..causes.page_explanation import explain_page
from ..causes.remedies import describe_loss_exposure, describe_remedy
from ..causes.timeline import SENDING_LIMITS, DelayCause
from ..summaries.comparison import Comparison
from .effects import Effect

# A cause is named only if it accounts for this share of an effect.
_MIN_SHARE_OF_EFFECT = 0.25


@dataclass(frozen=True)
class EffectCauses:
    """`EffectCauses` holds the causes that are each a large part of an increase, and sentences on them."""

    large: set[DelayCause]
    sentences: list[str]


def find_causes(comparison: Comparison, effect: Effect) -> EffectCauses:
    cell, time, size_ms = effect.cell, effect.metric.quantity.name, effect.absolute.value
    stage = "handshake" if effect.metric.ends_with_handshake else "ttlb"
    if cell.mixed:
        return EffectCauses(set(), [])
    if cell.page:
        page = explain_page(comparison, cell) if time == "ttlb" else ""
        if isinstance(page, str) or len(page.sides) < 2:
            return EffectCauses(set(), [])
        return EffectCauses(set(), [*page.describe_differences(), *page.describe_shared_link()])
    explanation, large, sentences = (
        explain_connection(comparison, cell),
        dict[DelayCause, float](),
        list[str](),
    )
    if not isinstance(explanation, str) and len(explanation.sides) > 1:
        subject = "Its packets show"
        if varies_by_chance(cell):
            usual = explanation.without_retransmissions(stage, size_ms)
            subject = "The traced connections" + " that lost nothing" * bool(usual) + " average"
            explanation = usual or explanation
        causes = explanation.resolved_causes(stage, is_longer=size_ms > 0)
        # The traces show the usual connection or the mean, which need not explain a high percentile.
        if abs(sum(causes.values())) >= _MIN_SHARE_OF_EFFECT * abs(size_ms):
            sentences += [
                f"{subject} {list_largest_causes(causes, '+,.1f')}.",
                *explanation.describe_waits(stage),
            ]
            large = {c: ms for c, ms in causes.items() if ms >= _MIN_SHARE_OF_EFFECT * size_ms > 0}
        for cause in sorted(large, key=lambda cause: cause not in SENDING_LIMITS):
            sentences += describe_remedy(comparison, explanation, time, cause, large[cause])
    if size_ms > 0 and (not large or large.keys() & {DelayCause.RECOVERY, DelayCause.TIMEOUTS}):
        sentences += describe_loss_exposure(comparison, cell)
    return EffectCauses(set(large), sentences)
