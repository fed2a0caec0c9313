"""Choosing who adds up the rows."""

from logreg.matrices import Matrix
from logreg.strategies import Devices, Work
from logreg.sums.host import HostSums
from logreg.sums.protocol import RowSums
from logreg.sums.team import TeamSums

USUAL_PASSES, PASSES_OF_A_SEARCH = 30, 90
GPU_START_SECONDS = 4.0
"""For about six kernels. Those of the passes alone took 2 s to compile on an H100."""


def work_of(matrix: Matrix, outputs: int, searches: bool) -> Work:
    """Of the exact solver, as far as a device could take it over."""
    flops = 0 if matrix.is_sparse else 4 * matrix.stored * outputs
    passes = PASSES_OF_A_SEARCH if searches else USUAL_PASSES
    return Work(passes, flops, needs_keras=False, gpu_start_seconds=GPU_START_SECONDS)


def placed(devices: Devices, rows: HostSums, are_divided: bool = False) -> RowSums:
    team, matrix = devices.team, rows.matrix
    part = rows if are_divided or team.size == 1 else rows.part(team.share(matrix.rows))
    own: RowSums = part
    is_mirrored = devices.replicas and team.size == 1 and devices.replicas.count > 1
    if (is_mirrored or devices.gpu) and not matrix.is_sparse:
        from logreg.sums.device import DeviceSums  # Imports Keras.

        own = DeviceSums.of(part, devices)
    return TeamSums(own, team) if team.size > 1 else own
