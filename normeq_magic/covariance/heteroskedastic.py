"""White's errors, HC0, and their small-sample forms HC1 to HC3."""

from ..algebra.matrix import Matrix
from ..algebra.solution import left_out
from ..design.blocks import Block
from ..estimators.base import Estimate
from ..options import Options
from ..summaries import Array
from .base import Covariance, require_exact_leverage

LEVERAGE_POWERS = {"HC2": 0.5, "HC3": 1}


class Heteroskedastic(Covariance):
    allows_for = frozenset({"unequal spread"})

    def measure(self, options: Options, estimate: Estimate) -> None:
        solution = self.solution
        power = LEVERAGE_POWERS.get(self.name)
        if power is not None:
            require_exact_leverage(estimate, self.name, "Use --cov HC1, or --cluster.")

        def middle(block: Block) -> Array:
            errors = block.single.white.times(solution.residual_weights)
            if power is None:
                return block.white.scaled(errors).gram()
            return adjusted_middle(block.white, errors, block.leverage(solution), solution.variance, power)

        self.label = f"robust errors ({self.name})"
        self.sees_lone_rows = power is not None
        self.middle = estimate.data.gather(middle)
        if self.name == "HC1" and self.df:
            self.middle *= solution.rows / self.df


def adjusted_middle(white: Matrix, errors: Array, leverage: Array, variance: float, power: float = 1) -> Array:
    """For HC3, or HC2 at power ½. A row with leverage 1 shows no variance of its own, so it takes the pooled one."""
    return white.scaled(left_out(errors, leverage, power, alone=variance**0.5)).gram()
