"""Who adds up the rows: this process, its device, or a team of workers."""

from logreg.sums.host import HostSums
from logreg.sums.protocol import RowSums, Size

__all__ = ["HostSums", "RowSums", "Size"]
