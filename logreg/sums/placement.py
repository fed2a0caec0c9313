"""Choosing who adds up the rows."""

from logreg.matrices import Matrix
from logreg.strategies import Devices
from logreg.sums.host import HostSums
from logreg.sums.protocol import RowSums
from logreg.sums.team import TeamSums

GPU_FROM_ENTRIES = 2**25
"""On less data, the exact solver is done on the CPU before the GPU has compiled its passes."""


def suits_gpu(matrix: Matrix) -> bool:
    return not matrix.is_sparse and matrix.stored >= GPU_FROM_ENTRIES


def placed(devices: Devices, rows: HostSums) -> RowSums:
    team, matrix = devices.team, rows.matrix
    own = rows.part(team.share(matrix.rows)) if team.size > 1 else rows
    is_mirrored = devices.replicas and team.size == 1 and devices.replicas.count > 1
    if (is_mirrored and not matrix.is_sparse) or (devices.gpu and suits_gpu(matrix)):
        from logreg.sums.device import DeviceSums  # Imports Keras.

        own = DeviceSums.of(own, devices)
    return TeamSums(own, team) if team.size > 1 else own
