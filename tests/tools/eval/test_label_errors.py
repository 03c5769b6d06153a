from tests.tools.eval.made_up import dataset_of, detected, evaluated, label
from yoloscope.tools.eval.label_errors import likely_label_errors

CAT, DOG, FOX = range(3)
BOX = 0, 0, 100, 100


def test_planted_label_errors_rank_above_a_crowd_that_the_model_finds_hard():
    crowd = [label(FOX, 10 * n, 150, 10 * n + 8, 158) for n in range(15)]
    truth = [crowd, [label(CAT, *BOX)], [], [label(DOG, *BOX)], [label(CAT, 45, 0, 145, 100)]]
    found = [
        detected((FOX, 0.4, *BOX)),
        detected((CAT, 0.95, *BOX), (CAT, 0.9, 0, 0, 100, 80)),
        *(detected((CAT, score, *BOX)) for score in (0.7, 0.9, 0.8)),
    ]
    evaluation = evaluated(dataset_of(truth), found)
    assert evaluation.worst_first(0.25)[0] == 0
    assert [(error.picture, error.kind, error.labelled) for error in likely_label_errors(evaluation)] == [
        (3, "class", "dog"),
        (4, "box", None),
        (2, "missing", None),
        (0, "missing", None),
    ]
    assert [evaluation.worst_first(0.25, outcome) for outcome in ("missed", "wrong")] == [[0, 4], [3]]
