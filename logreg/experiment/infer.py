"""What follows an exact fit without a penalty: standard errors, tests and effects."""

from dataclasses import replace

import numpy as np

from logreg.evaluation.findings import Fit
from logreg.evaluation.tables import effect_table
from logreg.experiment.prepare import Prepared
from logreg.inference.effects import marginal_effects
from logreg.inference.significance import with_profiles, with_wald_tests
from logreg.inference.wald import MAX_COEFFICIENTS, Design, infer
from logreg.runtime.threads import single_threaded_blas
from logreg.training.exact.centring import Centred


def with_inference(prepared: Prepared, fit: Fit) -> Fit:
    config, rows, encoder = prepared.config, prepared.dataset.train, prepared.encoder
    coefficients, reference = fit.predictor.coefficients, fit.reference_class
    coefficients = coefficients if reference is None else coefficients - coefficients[reference]
    fit = replace(fit, predictor=replace(fit.predictor, coefficients=coefficients))
    if coefficients.size > MAX_COEFFICIENTS:
        return fit
    is_sampled = rows.weights is not None and not rows.are_counted
    design = Design(
        rows.observations, reference, *encoder.units(), rows.groups, is_sampled, config.loss.firth
    )
    with single_threaded_blas(), np.errstate(all="ignore"):
        inference = infer(centred := Centred.of(prepared.train), coefficients, design)
        objective = inference.statistics["deviance"] / (2 * design.observations)
        if config.loss.class_weight or inference.is_blurred:  # A weighted loss is no likelihood.
            inference = replace(inference, errors=inference.errors * np.nan, statistics={})
        else:
            inference = with_wald_tests(inference, encoder.labels())
            if design.firth and design.are_independent:
                to_own = np.diag(np.append(1 / design.spreads, 1))
                to_own[-1, :-1] = -(design.centres / design.spreads + centred.moved)
                inference = with_profiles(inference, centred.rows, to_own, encoder.labels())
            own = centred.rows, inference.centred, inference.covariance
            effects = marginal_effects(encoder, rows.inputs, *own)
            is_void = [
                bool(inference.separated[:, f].any() or inference.collinear[f].all())
                for f in effects.features
            ]
            table = effect_table(
                fit.predictor.output_names, effects.terms, effects.values, effects.errors, is_void
            )
            inference = replace(
                inference, effects=table, effect_rows=effects.rows * (effects.rows < len(rows))
            )
    predictor = replace(fit.predictor, coefficients=inference.coefficients)
    return replace(fit, predictor=predictor, objective=objective, inference=inference)
