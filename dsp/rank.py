"""Order statistics, for kernels. numba's own sort takes seconds to compile."""

from sayso.dsp.arrays import Floats
from sayso.dsp.kernel import kernel


@kernel
def ranked(values: Floats, rank: int) -> float:
    """`np.sort(values)[rank]`, by Hoare's selection. It moves the lesser values before that place."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, left, right = values[rank], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while pivot < values[right]:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        low, high = left if right < rank else low, right if rank < left else high
    return float(values[rank])
