"""A new model's scores and how it compares with the one in use, in figures and in plain words."""

from collections.abc import Iterable
from dataclasses import dataclass

from calibration.fitting.fit import Calibration, Scores
from calibration.fitting.photos import has_only_strokes, missing_labels
from calibration.fitting.rival import Rival
from edge.vision.classes import MODEL_LABELLED, Role

_CLEAR_GAIN = 0.005
_STROKES_TELL_APART = 0.03  # in IoU


@dataclass(frozen=True)
class Comparison:
    """On the photos that are fair to both models, and the classes that both know."""

    compared_on: str
    compared_photos: int
    new_iou: float
    in_use_iou: float | None
    new_f1: float | None
    in_use_f1: float | None


@dataclass(frozen=True)
class Verdict:
    comparison: Comparison | None
    better: bool | None
    """None if it cannot be told."""
    words: str
    missing: list[str]
    explanation: list[str]


def judge(new: Calibration, rival: Rival) -> Verdict:
    missing = missing_labels(new.scorer.photos, new.scorer.table) + _lost_guards(new, rival)
    explanation = _explanation(new)
    # Only on shared classes, or a few strokes of foliage would make any model beat one of fruit.
    shared = [class_id for class_id in new.model.classes if class_id in rival.classes] or list(new.model.classes)
    fair = [index for index in rival.fair_photos if index in new.held_out]
    own = new.scorer.scores({index: new.held_out[index] for index in fair}, shared)
    if own.iou is None:
        no_test = f"No photo is left that tests both this model and {rival.name} fairly. Label a new one."
        return Verdict(None, None, " ".join(missing or [no_test]), missing, explanation)

    theirs = new.scorer.scores({index: rival.found_in(index) for index in fair}, shared)
    on = _listed(new.scorer.table[class_id].name for class_id in own.class_ious)
    measure, own_score, their_score = _deciding_scores(new, own, theirs)
    better = own_score > their_score + _CLEAR_GAIN
    if rival.may_have_learnt_any and not better:
        return Verdict(None, None, " ".join([*missing, _unknown_past(rival)]), missing, explanation)

    comparison = Comparison(on, len(fair), own.iou, theirs.iou, _f1(own), _f1(theirs))
    explanation.append(
        f"Compared at {on}, on {_photos(len(fair))}: {measure} {own_score:.2f} for the new model "
        f"and {their_score:.2f} for {rival.name}."
    )
    if missing:
        return Verdict(comparison, None, " ".join(missing), missing, explanation)
    is_too_close = _has_strokes(new) and own_score > their_score - _STROKES_TELL_APART
    advice = "Strokes hardly tell them apart, so look at the pictures." if is_too_close else "Keep that, or label more."
    return Verdict(comparison, better, _in_words(new, rival, on, better, advice), missing, explanation)


def _f1(scores: Scores) -> float | None:
    return scores.boxes.f1 if scores.boxes else None


def _has_only_boxes(new: Calibration) -> bool:
    tested = [new.scorer.photos[index] for index in new.held_out]
    return all(photo.boxes is not None and photo.boxes.drawn_mask is None for photo in tested)


def _has_strokes(new: Calibration) -> bool:
    return any(has_only_strokes(new.scorer.photos[index]) for index in new.held_out)


def _is_model_labelled(new: Calibration) -> bool:
    return MODEL_LABELLED in str(new.model.provenance.get("labels"))


def _deciding_scores(new: Calibration, own: Scores, theirs: Scores) -> tuple[str, float, float]:
    if own.boxes and theirs.boxes and _has_only_boxes(new):
        return "F1", own.boxes.f1, theirs.boxes.f1
    return "IoU", own.iou or 0, theirs.iou or 0


def _lost_classes(new: Calibration, rival: Rival, *roles: Role) -> list[str]:
    """The names of those with one of these roles that only the rival finds in that role."""
    kept = {(new.scorer.table[one].name.casefold(), new.scorer.table[one].role) for one in new.model.classes}
    theirs = [rival.model.class_table[class_id] for class_id in rival.model.classes]
    return [one.name for one in theirs if one.role in roles and (one.name.casefold(), one.role) not in kept]


def _lost_guards(new: Calibration, rival: Rival) -> list[str]:
    lost = _listed(_lost_classes(new, rival, Role.AVOID))
    if not lost:
        return []
    return [f"{rival.name} keeps spray clear of {lost}, and this model does not. Label that too, or use a guard."]


def _unknown_past(rival: Rival) -> str:
    words = f"{rival.name} does not list the photos that it learnt, so it cannot be compared fairly on these."
    own_score = rival.model.provenance.get("held_out_iou")
    return f"{words} When it was made, its IoU was {own_score:.2f}." if isinstance(own_score, float) else words


def _in_words(new: Calibration, rival: Rival, on: str, better: bool, advice_if_not: str) -> str:
    sentences = [f"On these photos the new model is {'' if better else 'no '}better than {rival.name} at {on}."]
    added = [new.scorer.table[class_id].name for class_id in new.model.classes if class_id not in rival.classes]
    if added and _listed(added) != on:
        sentences.append(f"It also finds {_listed(added)}.")
    elif not better:
        sentences.append(advice_if_not)
    lost = _lost_classes(new, rival, Role.FRUIT, Role.CANOPY)
    if lost:
        sentences.append(f"It finds no {_listed(lost, 'or')}, which {rival.name} does.")
    if _is_model_labelled(new):
        sentences.append("A model made the labels, and they may be wrong, so check the pictures.")
    return " ".join(sentences)


def _explanation(new: Calibration) -> list[str]:
    if not new.scores.class_ious:
        return []
    sentences = [
        f"The scores are from {_photos(len(new.held_out))} that a trial model had not learnt. The saved model learnt "
        "all the photos, so expect a little more on photos like these, and less in other light or another orchard."
    ]
    boxes = new.scores.boxes
    if boxes:
        trust = "Trust this score." if _has_only_boxes(new) else "Trust this score for counting and aiming."
        sentences.append(
            f"Separate fruit: it found {boxes.recall:.0%} of the labelled ones, and {boxes.precision:.0%} of what it "
            f"found was right. Together that is an F1 of {boxes.f1:.2f}, where 1 is perfect. {trust}"
        )
    table = new.scorer.table
    each_class = _listed(f"{iou:.2f} for {table[class_id].name}" for class_id, iou in new.scores.class_ious.items())
    sentences.append(
        f"Pixels: the overlap of found and labelled, or IoU, is {each_class}, where 1 is perfect. {_trust_in_iou(new)}"
    )
    untested = [table[class_id].name for class_id in new.model.classes if class_id not in new.scores.class_ious]
    if untested:
        sentences.append(f"Those photos have no {_listed(untested, 'or')}, so there is no score for that.")
    return sentences


def _trust_in_iou(new: Calibration) -> str:
    if _is_model_labelled(new):
        return "A model made these labels, so this shows only how well the two agree."
    if _has_only_boxes(new):
        return "Boxes show no outlines, so this is only a rough guide."
    if _has_strokes(new):
        return "Strokes lie where it is easy, so the true overlap is lower: use this only to compare models."
    return "Trust this score for spraying."


def _photos(count: int) -> str:
    return "1 photo" if count == 1 else f"{count} photos"


def _listed(words: Iterable[str], last_joint: str = "and") -> str:
    *first, last = list(words) or [""]
    return f"{', '.join(first)} {last_joint} {last}" if first else last
