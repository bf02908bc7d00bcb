"""The interval methods. A new one is a file here and a line in this table."""

from foldwise._inference.methods.bootstrap import OPTIMISM, POINT_632_PLUS
from foldwise._inference.methods.bounds import BERNSTEIN, HOEFFDING
from foldwise._inference.methods.conservative_z import CONSERVATIVE_Z
from foldwise._inference.methods.covariance import COVARIANCE, INFLATED, THOROUGH
from foldwise._inference.methods.five_by_two import FIVE_BY_TWO_F, FIVE_BY_TWO_T
from foldwise._inference.methods.fixed_models import DELONG, SEED_T, TEST_SET
from foldwise._inference.methods.fold_t import BAYESIAN_T, CORRECTED_T, NAIVE_T
from foldwise._inference.methods.nested import NESTED
from foldwise._inference.methods.panel import PANEL
from foldwise._inference.methods.repeated_t import REPEATED_T
from foldwise._inference.methods.time_order import BLOCKS, DIEBOLD_MARIANO, HAC
from foldwise._inference.methods.wald import HOLDOUT, WALD

METHODS = {
    method.id: method
    for method in (
        COVARIANCE,
        INFLATED,
        THOROUGH,
        BLOCKS,
        PANEL,
        REPEATED_T,
        CORRECTED_T,
        BAYESIAN_T,
        NAIVE_T,
        WALD,
        HOLDOUT,
        TEST_SET,
        DELONG,
        SEED_T,
        CONSERVATIVE_Z,
        NESTED,
        OPTIMISM,
        POINT_632_PLUS,
        FIVE_BY_TWO_T,
        FIVE_BY_TWO_F,
        HAC,
        DIEBOLD_MARIANO,
        HOEFFDING,
        BERNSTEIN,
    )
}
