"""Training sets, networks, training, transfer and evaluation.

The public names load on first use, so that reading or generating a set does not load JAX.
"""

from typing import TYPE_CHECKING

from platecore.lazy import on_first_use

if TYPE_CHECKING:
    from learn.comparison import Trial, compare, kernel_sweep
    from learn.dataset import Dataset, open_dataset
    from learn.explanation import Saliency, saliency
    from learn.model import Model, load_model
    from learn.scores import Evaluation
    from learn.settings import Network, Training
    from learn.targets import Prediction
    from learn.training import adapt, finetune, train
else:
    __getattr__, __dir__, __all__ = on_first_use(__name__)
