"""The paper's model under gwpopulation's own likelihood, on the backend that is set."""

from bilby.hyper.model import Model
from gwpopulation.hyperpe import HyperparameterLikelihood
from gwpopulation.vt import ResamplingVT

from bilby_memory_hier import GaussianMemory
from bilby_memory_hier.population.models import paper_models


def stock_likelihood(posteriors, injections):
    """It has no penalties. Events of equal length let it use its faster, rectangular layout."""
    selection = ResamplingVT(
        Model(paper_models(), cache=False), injections, enforce_convergence=False
    )
    return HyperparameterLikelihood(
        posteriors,
        Model([*paper_models(), GaussianMemory()], cache=False),
        selection_function=selection,
        require_equal_samples=True,
    )
