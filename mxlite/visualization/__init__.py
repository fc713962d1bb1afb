"""A network as a table or as a picture."""

from ._picture import plot_network
from ._table import print_summary
