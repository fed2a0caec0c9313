"""The contract of every `Term`."""

import numpy as np
import pytest

from logreg.features.terms import TableTerm, Term
from logreg.features.terms.value import ValueTerm
from tests.samples import blobs, shoppers


def kinds(base):
    return {kind for own in base.__subclasses__() for kind in kinds(own) or [own]} - {
        TableTerm,
        ValueTerm,
    }


@pytest.fixture
def examples(table, arrays, prepared_of):
    frame = shoppers(400).assign(at=[f"{k % 24}:{k % 60:02}" for k in range(400)])
    rng = np.random.default_rng(0)
    frame["place"] = [str(row) for row in rng.normal(size=(400, 3)).round(3).tolist()]
    frame.loc[frame.age.between(35, 55), "churn"] = "Yes"
    formula = "bins(income, 3) + ns(age, 3):city + remark + place"
    return [
        prepared_of(table(frame, target="churn"), {"features.formula": formula}),
        prepared_of(
            table(frame, target="churn"), {"features.curves": True, "features.scale": "none"}
        ),
        prepared_of(table(frame, target="churn"), {"features.polynomial": 2, "loss.l2": 0}),
        prepared_of(arrays(*blobs()), {"features.scale": "standard"}),
    ]


@pytest.mark.parametrize("kind", sorted(kinds(Term), key=str))
def test_a_term_is_plain_json_names_its_features_and_treats_each_row_alone(kind, examples):
    pairs = [(each, term) for each in examples for term in each.encoder.terms if type(term) is kind]
    pairs = [(each, term) for each, term in pairs if term.width]
    assert pairs, "add an example of this kind"
    for prepared, term in pairs:
        encoder, rows = prepared.encoder, prepared.dataset.train
        start, restored = encoder.names().index(term.names()[0]), term.model_dump_json()
        alone = encoder.model_copy(update={"terms": [kind.model_validate_json(restored)]})
        expected = prepared.train.matrix.dense(float)[:, start : start + term.width]
        assert len(set(term.names())) == term.width == len(term.units()[0]) == len(term.units()[1])
        assert len(term.owners()) == len(term.labels()) == term.width
        assert set(term.details()) <= set(term.sources()) and not alone.unseen(rows.inputs)
        for chosen in (np.arange(len(rows)), np.array([7]), np.array([3, 90, 200])):
            inputs = rows.take(chosen).inputs
            inputs = inputs.only(term.sources()) if issubclass(kind, TableTerm) else inputs
            np.testing.assert_allclose(alone.matrix(inputs).dense(float), expected[chosen])
